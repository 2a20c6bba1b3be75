// Package docs_test reads documentation from a running host.
package docs_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const endpoint = "/api/docs/mcp"

// folder is the text of files, by name.
type folder map[string]string

func (f folder) writeTo(t testing.TB, dir string) string {
	t.Helper()
	for name, text := range f {
		file := filepath.Join(dir, name)
		must.Succeed(t, os.MkdirAll(filepath.Dir(file), 0o755))
		must.Succeed(t, os.WriteFile(file, []byte(text), 0o644))
	}
	return dir
}

func (f folder) write(t testing.TB) string { return f.writeTo(t, t.TempDir()) }

func page(matter, text string) string { return "---\n" + matter + "\n---\n" + text }

func docsBlock(dir string) string {
	return fmt.Sprintf("docs {\n dir = %q\n search = true\n rate_limit = \"none\"\n}\n", dir)
}

// serve starts a host on dir, with search and no rate limit.
func serve(t testing.TB, dir string) reader {
	return reader{url: harness.Start(t, docsBlock(dir)).URL()}
}

// reader is a client with no key.
type reader struct {
	url     string
	host    string            // its Host header, if not the URL's
	headers map[string]string // any others
	via     http.RoundTripper
}

type response struct {
	status int
	header http.Header
	body   string
}

func (r reader) send(t testing.TB, method, path, body string) response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, r.url+path, strings.NewReader(body))
	must.Succeed(t, err)
	req.Host = r.host
	for name, value := range r.headers {
		req.Header.Set(name, value)
	}
	res, err := (&http.Client{Transport: r.via}).Do(req)
	must.Succeed(t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	must.Succeed(t, err)
	return response{res.StatusCode, res.Header, string(text)}
}

func (r reader) post(t testing.TB, body string) response {
	t.Helper()
	return r.send(t, http.MethodPost, endpoint, body)
}

func message(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, params)
}

// call returns the text of a tool's result, after "error: " if it is one.
func (r reader) call(t testing.TB, tool, arguments string) string {
	t.Helper()
	res := r.post(t, message("tools/call", fmt.Sprintf(`"name":%q,"arguments":{%s}`, tool, arguments)))
	result := must.Decode[struct {
		Result struct {
			Content []struct{ Type, Text string }
			IsError *bool
		}
	}](t, res.body).Result
	if res.status != http.StatusOK || len(result.Content) != 1 || result.Content[0].Type != "text" || result.IsError != nil && !*result.IsError {
		t.Fatalf("%s {%s}: %d %.300s", tool, arguments, res.status, res.body)
	}
	if result.IsError != nil {
		return "error: " + result.Content[0].Text
	}
	return result.Content[0].Text
}

func (r reader) expect(t testing.TB, tool, arguments string, parts ...string) {
	t.Helper()
	if err := holds(r.call(t, tool, arguments), parts...); err != nil {
		t.Errorf("%s {%s}: %v", tool, arguments, err)
	}
}

// await is expect, for a change that the host has yet to notice.
func (r reader) await(t testing.TB, tool, arguments string, parts ...string) {
	t.Helper()
	testenv.Eventually(t, func() error { return holds(r.call(t, tool, arguments), parts...) })
}

// item has the fields of any list's items.
type item struct{ ID, ParentID, Type, Title, Slug, Platform, Method, Path string }

type list struct {
	Items   []item
	HasMore bool `json:"has_more"`
}

// all pages through a list. arguments is empty or begins with a comma.
func (r reader) all(t testing.TB, tool, arguments string) []item {
	t.Helper()
	var items []item
	for {
		part := must.Decode[list](t, r.call(t, tool, fmt.Sprintf(`"limit":50,"offset":%d%s`, len(items), arguments)))
		if items = append(items, part.Items...); !part.HasMore {
			return items
		}
	}
}

func holds(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %s in %.2000s", part, text)
		}
	}
	return nil
}
