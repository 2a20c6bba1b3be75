package docs_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// from returns r as a client at another loopback address.
func (r reader) from(t *testing.T, address string) reader {
	probe, err := net.Listen("tcp", address+":0")
	if err != nil {
		testenv.Missing(t, "needs "+address+" on the loopback interface")
	}
	must.Succeed(t, probe.Close())
	transport := &http.Transport{DialContext: (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}).DialContext}
	t.Cleanup(transport.CloseIdleConnections)
	r.via = transport
	return r
}

// exhaust expects r to be refused after exactly limit requests, each of which
// claims to be forwarded for someone else.
func (r reader) exhaust(t *testing.T, limit int) response {
	t.Helper()
	for i := 0; ; i++ {
		r.headers = map[string]string{"X-Forwarded-For": fmt.Sprint("192.0.2.", i)}
		got := r.post(t, ping)
		if i == limit && got.status == http.StatusTooManyRequests {
			return got
		}
		if i == limit || got.status != http.StatusOK {
			t.Fatalf("request %d: %d %s", i+1, got.status, got.body)
		}
	}
}

func TestThe61stRequestIsRefusedWhileAnotherClientIsServed(t *testing.T) {
	t.Parallel()
	r := reader{url: harness.Start(t, "docs {}").URL()}
	got := r.exhaust(t, 60)
	if wait, _ := strconv.Atoi(got.header.Get("Retry-After")); wait < 1 || wait > 60 || got.body != `{"error":"too many requests"}` {
		t.Errorf("got %+v", got)
	}
	r.from(t, "127.0.0.2").expect(t, "docs_list_catalog", "", `"items"`)
}

func TestTheNginxExamplePassesHostAndAddress(t *testing.T) {
	t.Parallel()
	program := testenv.Program(t, "nginx")
	dir := folder{"a.md": page("hosts: docs.example", "Ours")}.write(t)
	h := harness.Start(t, fmt.Sprintf("server { trusted_proxies = [\"127.0.0.1/32\"] }\ndocs {\n dir = %q\n rate_limit = \"3/h\"\n}", dir))
	proxy := reader{url: startNginx(t, program, h.URL())}

	first, second := proxy.from(t, "127.0.0.2"), proxy.from(t, "127.0.0.3")
	first.exhaust(t, 3)
	second.expect(t, "docs_get_tutorial", `"slug":"a"`, "tutorial not found")
	second.host = "docs.example"
	second.expect(t, "docs_get_tutorial", `"slug":"a"`, "Ours")
	if got := second.post(t, strings.Repeat(" ", 1<<20+1)); got.status != http.StatusRequestEntityTooLarge || !strings.HasPrefix(got.body, `{"error"`) {
		t.Errorf("a large body gets %d %s", got.status, got.body)
	}
}

// startNginx runs the example with only its two addresses changed.
func startNginx(t *testing.T, program, upstream string) (url string) {
	example, err := os.ReadFile("../../../examples/nginx/caphost.conf")
	must.Succeed(t, err)
	must.Succeed(t, holds(string(example), "listen 80;", "server 127.0.0.1:8080;"))
	// No other test uses this address, so the port stays free.
	listener, err := net.Listen("tcp", "127.0.0.4:0")
	if err != nil {
		testenv.Missing(t, "needs 127.0.0.4 on the loopback interface")
	}
	must.Succeed(t, listener.Close())
	address := listener.Addr().String()
	site := strings.NewReplacer("listen 80;", "listen "+address+";", "127.0.0.1:8080", strings.TrimPrefix(upstream, "http://")).Replace(string(example))
	dir := folder{"nginx.conf": `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
` + site + "}"}.write(t)

	cmd := exec.CommandContext(t.Context(), program, "-e", "stderr", "-p", dir, "-c", filepath.Join(dir, "nginx.conf"))
	cmd.Stderr = t.Output()
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It was killed.
	testenv.Eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return "http://" + address
}
