// Package console_test sees the admin listener from outside: the console in a
// real browser, the metrics as Prometheus reads them, and traces at a collector.
package console_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const adminBlock = "admin { listen = \"127.0.0.1:0\" }\n"

func adminKey(h *harness.Host) string {
	return strings.TrimSpace(string(must.Get(os.ReadFile(filepath.Join(h.DataDir, "admin.key")))))
}

// operator is a plain HTTP client that keeps cookies.
type operator struct {
	t      testing.TB
	url    string
	client *http.Client
}

func stranger(t testing.TB, h *harness.Host) *operator {
	return &operator{t, h.Status().AdminURL, &http.Client{Jar: must.Get(cookiejar.New(nil))}}
}

func signedIn(t testing.TB, h *harness.Host, key string) *operator {
	t.Helper()
	o := stranger(t, h)
	o.expect(http.StatusOK, "/sign-in", url.Values{"key": {key}})
	return o
}

// page is an answer, after any redirects.
type page struct {
	status int
	header http.Header
	path   string
	body   string
}

// send posts form, or gets path if form is nil. header is pairs of name and value.
func (o *operator) send(path string, form url.Values, header ...string) page {
	o.t.Helper()
	request := must.Get(http.NewRequest(http.MethodGet, o.url+path, strings.NewReader(form.Encode())))
	if form != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := o.client.Do(request)
	if err != nil {
		o.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return page{response.StatusCode, response.Header, response.Request.URL.RequestURI(), string(must.Get(io.ReadAll(response.Body)))}
}

func (o *operator) expect(status int, path string, form url.Values, header ...string) page {
	o.t.Helper()
	p := o.send(path, form, header...)
	if p.status != status {
		o.t.Fatalf("%.100s: want %d, got %d: %.800s", path, status, p.status, p.text())
	}
	return p
}

// shows waits until a page's text has all the wanted parts.
func (o *operator) shows(path string, want ...string) (p page) {
	o.t.Helper()
	testenv.Eventually(o.t, func() error {
		p = o.send(path, nil)
		return has(p.text(), want...)
	})
	return p
}

func has(text string, want ...string) (err error) {
	for _, part := range want {
		if !strings.Contains(text, part) {
			err = errors.Join(err, fmt.Errorf("no %q in: %.2000s", part, text))
		}
	}
	return err
}

// all returns the elements with a tag.
func (p page) all(tag string) (nodes []*html.Node) {
	for n := range must.Get(html.Parse(strings.NewReader(p.body))).Descendants() {
		if n.Type == html.ElementNode && n.Data == tag {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func textOf(node *html.Node, joint string) string {
	var parts []string
	for n := range node.Descendants() {
		if n.Type == html.TextNode {
			parts = append(parts, n.Data)
		}
	}
	return strings.Join(parts, joint)
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// text is what a reader sees, with one space between any two parts.
func (p page) text() string {
	return strings.Join(strings.Fields(textOf(p.all("body")[0], " ")), " ")
}

// links returns the page's links that begin with prefix.
func (p page) links(prefix string) (links []string) {
	for _, a := range p.all("a") {
		if href := attribute(a, "href"); strings.HasPrefix(href, prefix) {
			links = append(links, href)
		}
	}
	return links
}

// snippets returns the texts that the page offers to copy.
func (p page) snippets() (texts []string) {
	for _, pre := range p.all("pre") {
		texts = append(texts, textOf(pre, ""))
	}
	return texts
}
