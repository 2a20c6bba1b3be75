package neighbours

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

func TestACallThatNobodyCanAskAboutDoesNotRunOnceItsClientHasGone(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one", `concurrency = 1`, `max_wait = "1m"`)+harness.Everyone, "CAPHOST_SERVER__CALL_TIMEOUT=2m")
	c := h.Client()
	var clients sync.WaitGroup
	clients.Go(func() { c.Expect("", harness.HTTP, "echo", `{"do":"hold","text":"first","invocation_id":"first"}`) })
	h.Await(func(status.Host) bool { return len(h.Journal("one")) == 1 })

	ctx, leave := context.WithCancel(t.Context())
	for path, body := range map[string]string{
		"/v1/capabilities/echo?a": `{"text":"nameless"}`,
		"/v1/mcp":                 overMCP("echo", `{"text":"nameless"}`),
		"/v1/capabilities/echo?b": `{"invocation_id":"named"}`,
	} {
		request := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, h.URL()+path, strings.NewReader(body)))
		request.Header.Set("Content-Type", "application/json")
		clients.Go(func() {
			if response, err := harness.Bearer(c.Key).RoundTrip(request); err == nil {
				t.Errorf("%s was answered: %s %v", body, response.Status, response.Body.Close())
			}
		})
	}
	h.AwaitProvider("one", func(p status.Provider) bool { return p.Admission.Queued == 3 })
	leave()
	h.Await(func(s status.Host) bool { return s.InFlight == 2 })
	h.Release("one", "first")
	clients.Wait()
	h.Await(func(s status.Host) bool { return s.InFlight == 0 })

	cancelled := 0
	for _, entry := range c.Books().Calls {
		if entry.Outcome == string(call.Cancelled) {
			cancelled++
		}
	}
	if runs := h.Journal("one"); len(runs) != 2 || runs[1].InvocationID != "named" || cancelled != 2 {
		t.Errorf("the provider ran %v, and %d were logged as cancelled", runs, cancelled)
	}
}
