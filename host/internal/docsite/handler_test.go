package docsite_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/docsite"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func open(t testing.TB, host docsite.Host, options docsite.Options) *docsite.Handler {
	if host.API == nil {
		host.API = func() []byte { return nil }
	}
	if host.Log == nil {
		host.Log = hclog.NewNullLogger()
	}
	h := docsite.New(host)
	t.Cleanup(h.Close)
	options.Enabled = true
	h.Configure(options)
	return h
}

func post(h http.Handler, tool, arguments string) *httptest.ResponseRecorder {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, docsite.Path, strings.NewReader(body)))
	return w
}

func call(t testing.TB, h http.Handler, tool, arguments string) string {
	t.Helper()
	var reply struct {
		Result struct{ Content []struct{ Text string } }
	}
	w := post(h, tool, arguments)
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || len(reply.Result.Content) != 1 {
		t.Fatalf("%s: %d %s", tool, w.Code, w.Body)
	}
	return reply.Result.Content[0].Text
}

func expect(t *testing.T, h http.Handler, tool, arguments, want string) {
	t.Helper()
	if got := call(t, h, tool, arguments); !strings.Contains(got, want) {
		t.Errorf("%s %s: got %s, want %s", tool, arguments, got, want)
	}
}

// write stamps the file with the test's clock.
func write(t testing.TB, dir, name, text string) {
	t.Helper()
	file := filepath.Join(dir, name)
	must.Succeed(t, os.MkdirAll(filepath.Dir(file), 0o755))
	must.Succeed(t, os.WriteFile(file, []byte(text), 0o644))
	must.Succeed(t, os.Chtimes(file, time.Now(), time.Now()))
	must.Succeed(t, os.Chtimes(filepath.Dir(file), time.Now(), time.Now()))
}

func TestChangesAreServedWithinTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "site")
		var log bytes.Buffer
		h := open(t, docsite.Host{Log: hclog.New(&hclog.LoggerOptions{Output: &log})}, docsite.Options{Dir: dir, Search: true})
		expect(t, h, "docs_list_catalog", `{}`, `{"items":[],"total":0`)
		after := func(name, text, tool, arguments, want string) {
			t.Helper()
			write(t, dir, name, text)
			time.Sleep(2 * time.Second)
			expect(t, h, tool, arguments, want)
			synctest.Wait()
		}

		after("a.md", "one", "docs_get_tutorial", `{"slug":"a"}`, `"one"`)
		time.Sleep(time.Hour) // Long enough for polling to rest.
		after("a.md", "two", "docs_search", `{"query":"two"}`, `"slug":"a"`)

		write(t, dir, "a.md", "six")
		h.Configure(docsite.Options{Enabled: true, Dir: dir})
		expect(t, h, "docs_get_tutorial", `{"slug":"a"}`, `"six"`)
		after("a.md", "ten", "docs_get_tutorial", `{"slug":"a"}`, `"ten"`) // The same size and time.

		after("platforms/p/openapi.yaml", "openapi: 3.1.0\npaths: {/a: {$ref: _parts/a.yaml}}", "docs_list_platforms", `{}`, `"isDetailed":false`)
		time.Sleep(time.Minute)
		after("platforms/p/_parts/a.yaml", "get: {summary: Old}", "docs_list_operations", `{"platform":"p"}`, "Old")
		time.Sleep(time.Minute)
		after("platforms/p/_parts/a.yaml", "get: {summary: New}", "docs_list_operations", `{"platform":"p"}`, "New")
		after("platforms/p/openapi.yaml", "{", "docs_list_catalog", `{}`, `"total":1`)
		time.Sleep(time.Minute)
		synctest.Wait()
		if got := strings.Count(log.String(), "not valid YAML"); got != 1 {
			t.Errorf("the broken file was logged %d times:\n%s", got, &log)
		}
	})
}

// stalled is a folder that cannot be read until its channel is closed.
type stalled chan struct{}

func (s stalled) Open(name string) (fs.File, error) {
	<-s
	return fstest.MapFS{"a.md": {Data: []byte("# Late")}}.Open(name)
}

// Whatever waited here would be reported as a deadlock.
func TestStartAndReloadDoNotWaitForTheFolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := make(stalled)
		h := open(t, docsite.Host{Manual: folder}, docsite.Options{})
		synctest.Wait()
		for range 3 {
			h.Configure(docsite.Options{Enabled: true})
		}
		close(folder)
		expect(t, h, "docs_list_catalog", `{}`, "Late")
	})
}

func TestAReloadKeepsWhatAClientHasUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := open(t, docsite.Host{Manual: fstest.MapFS{}}, docsite.Options{RateLimit: 3, RatePeriod: time.Minute})
		for range 3 {
			call(t, h, "docs_list_catalog", `{}`)
			time.Sleep(10 * time.Second)
		}
		h.Configure(docsite.Options{Enabled: true, RateLimit: 2, RatePeriod: time.Minute})
		if w := post(h, "docs_list_catalog", `{}`); w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") != "40" {
			t.Errorf("got %d, Retry-After %s", w.Code, w.Header().Get("Retry-After"))
		}
		time.Sleep(40 * time.Second)
		call(t, h, "docs_list_catalog", `{}`)
	})
}
