// Package long follows calls that outlast their reply: over HTTP, through
// get_execution, as MCP tasks, and through all that can happen to a host.
// Package clients has other people's MCP clients do the same.
package long

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const (
	// shortLimit is a call_timeout for jobs to outlast, and pastLimit a wait in which they do.
	shortLimit = "CAPHOST_SERVER__CALL_TIMEOUT=1s"
	pastLimit  = "1500ms"

	stranger = "\ntenant \"stranger\" {\n  allow = [\"*\"]\n  allow_actions = [\"*\"]\n}\n"
	// noOwnGetExecution leaves that name to the host.
	noOwnGetExecution = `capability "get_execution" { enabled = false }`
)

var halfWay = call.Progress{Done: 1, Total: 2, Message: "half way"}

// jobs returns the block of a provider "jobs", with further lines inside it.
func jobs(t *testing.T, lines ...string) string {
	return fmt.Sprintf("\nplugin \"jobs\" {\n  command = [%q]\n  %s\n}\n", harness.Build(t, "host/e2e/long/jobs"), strings.Join(lines, "\n  "))
}

// named returns the arguments of a job whose name is its invocation id too.
func named(name string, members ...string) string {
	return fmt.Sprintf(`{"invocation_id":%q,"name":%[1]q%s}`, name, strings.Join(append([]string{""}, members...), ","))
}

// state is an execution as HTTP gives it.
type state struct {
	Execution         call.Execution
	Result, Arguments json.RawMessage
	Error             *call.Error
}

// send makes a request that must be answered with the status.
func send(t *testing.T, c harness.Client, status int, method, path, body string, header ...string) (state, http.Header) {
	t.Helper()
	r, err := c.Do(method, path, body, header...)
	if err != nil || r.Status != status {
		t.Fatalf("%s %s: want %d, got %d %s (error: %v)", method, path, status, r.Status, r.Body, err)
	}
	return must.Decode[struct{ Data state }](t, r.Body).Data, r.Header
}

// begin starts a call without waiting for it, and returns its execution's id.
func begin(t *testing.T, c harness.Client, capability, arguments string) string {
	t.Helper()
	s, _ := send(t, c, http.StatusAccepted, http.MethodPost, "/v1/capabilities/"+capability, arguments, "Prefer", "respond-async")
	return s.Execution.ID
}

func read(t *testing.T, c harness.Client, id, wait string) state {
	t.Helper()
	s, _ := send(t, c, http.StatusOK, http.MethodGet, "/v1/executions/"+id+"?wait="+wait, "")
	return s
}

// underWay waits for a job's progress, which shows that its provider has it.
func underWay(t *testing.T, c harness.Client, id string) (e call.Execution) {
	t.Helper()
	testenv.Eventually(t, func() error {
		r, err := c.Do(http.MethodGet, "/v1/executions/"+id, "")
		must.Succeed(t, err)
		if e = must.Decode[struct{ Data state }](t, r.Body).Data.Execution; e.Progress != halfWay {
			return fmt.Errorf("no progress in %s", r.Body)
		}
		return nil
	})
	return e
}

// awaitEnd begins the longest wait for an execution, which its end must cut short.
func awaitEnd(t *testing.T, c harness.Client, id string) (ended func() state) {
	began := time.Now()
	answer := background(t, func() (harness.Response, error) {
		return c.Do(http.MethodGet, "/v1/executions/"+id+"?wait="+invoke.MaxWait.String(), "")
	})
	return func() state {
		t.Helper()
		r := answer()
		if r.Status != http.StatusOK || time.Since(began) >= invoke.MaxWait {
			t.Fatalf("the wait for %s was not woken by its end: %d %s", id, r.Status, r.Body)
		}
		return must.Decode[struct{ Data state }](t, r.Body).Data
	}
}

// background begins work that must succeed, and returns what waits for its value.
func background[T any](t *testing.T, work func() (T, error)) func() T {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	return func() T {
		t.Helper()
		must.Succeed(t, <-done)
		return value
	}
}

// cancel asks for a cancellation, and returns the execution once it has ended.
func cancel(t *testing.T, c harness.Client, id string) state {
	t.Helper()
	r, err := c.Do(http.MethodPost, "/v1/executions/"+id+"/cancel", "")
	must.Succeed(t, err)
	want := http.StatusOK
	if must.Decode[struct{ Data state }](t, r.Body).Data.Execution.Status == call.Running {
		want = http.StatusAccepted
	}
	if r.Status != want {
		t.Fatalf("cancelling %s: want %d, got %d %s", id, want, r.Status, r.Body)
	}
	return awaitEnd(t, c, id)()
}

func (s state) expect(t *testing.T, status call.Status, code call.Code) {
	t.Helper()
	e := s.Execution
	if e.Status != status || e.ErrorCode != code || (s.Error == nil) != (code == "") || s.Error != nil && s.Error.Code != code ||
		(s.Result != nil) != (status == call.Succeeded) || status != call.Running && e.Progress != (call.Progress{}) {
		t.Fatalf("want %s %s, got %+v with result %s and error %v", status, code, e, s.Result, s.Error)
	}
}

func contains[Text ~string | ~[]byte](t *testing.T, text Text, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			t.Errorf("no %s in %.2000s", part, text)
		}
	}
}
