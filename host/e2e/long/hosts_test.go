//go:build unix

package long

import (
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"syscall"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// watch returns once the host has begun to serve a get_execution that waits.
func watch(t *testing.T, c harness.Client, id string) (answer func() string) {
	reading := make(chan struct{})
	request := post(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(reading) }}), c, "/v1/mcp",
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_execution","arguments":{"id":%q,"wait_seconds":50}}}`, id))
	request.Header.Set("Expect", "100-continue")
	answer = background(t, func() (string, error) { return fetch(http.DefaultClient, request) })
	<-reading
	return answer
}

func TestJobIsFollowedFromAnotherHost(t *testing.T) {
	t.Parallel()
	hcl := fmt.Sprintf("ledger {\n  url = %q\n  lease = \"6s\"\n}\n", pgtest.Start(t).Database(t)) + natstest.Start(t, 1).Block() +
		jobs(t, noOwnGetExecution) + harness.Shop(t, "shop", "") + harness.Trusted + stranger
	runner, watcher := harness.New(t, hcl), harness.New(t, hcl)
	runner.Launch()
	watcher.Launch()
	for _, h := range []*harness.Host{runner, watcher} {
		h.Await(func(s status.Host) bool { return s.Ready && s.Ledger.Hosts == 2 })
	}
	here := runner.NewClient("default")
	there := harness.Client{Host: watcher, Key: here.Key}
	tasks := &taskClient{Client: there}

	id := begin(t, here, "held_action", named("fetched"))
	ended, watched := awaitEnd(t, there, id), watch(t, there, id)
	underWay(t, there, id)
	contains(t, tasks.ask(t, "tasks/get", id).StatusMessage, "half way")
	send(t, watcher.NewClient("stranger"), http.StatusNotFound, http.MethodPost, "/v1/executions/"+id+"/cancel", "")
	read(t, there, id, "600ms").expect(t, call.Running, "")
	runner.Release("jobs", "fetched")
	ended().expect(t, call.Succeeded, "")
	contains(t, watched(), `"result":{"name":"fetched"}`)

	id = underWay(t, there, begin(t, here, "held_query", named("cancelled"))).ID
	cancel(t, there, id).expect(t, call.Failed, call.Cancelled)
	id = underWay(t, there, begin(t, here, "shop_restock", named("undone", `"millis":3600000,"do":"undo"`))).ID
	tasks.ask(t, "tasks/cancel", id)
	tasks.final(t, id, "cancelled")

	// A host that stops does not stay for another's job, and does it no harm.
	id = underWay(t, there, begin(t, here, "held_action", named("orphan"))).ID
	watched = watch(t, there, id)
	watcher.Stop()
	contains(t, watched(), `"status":"running"`)
	watcher.Start()
	read(t, there, id, "0s").expect(t, call.Running, "")

	ended = awaitEnd(t, there, id)
	runner.Kill()
	s := ended()
	s.expect(t, call.Unknown, call.OutcomeUnknown)
	contains(t, s.Error.Message, "may have happened")
	there.Books()
}

func TestJobOfAKilledHostIsUnknown(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, jobs(t)+harness.Trusted)
	c := h.Client()
	query, action := begin(t, c, "held_query", named("query")), begin(t, c, "held_action", named("action"))
	underWay(t, c, query)
	underWay(t, c, action)
	h.Kill()
	h.Start()
	awaitEnd(t, c, query)().expect(t, call.Unknown, call.OutcomeUnknown)
	contains(t, (&taskClient{Client: c}).final(t, action, "completed").Result.told(t).Message, "may have happened")
	cancel(t, c, action).expect(t, call.Unknown, call.OutcomeUnknown)
	c.Books()
}

func TestJobOutlivesAReload(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, jobs(t)+harness.Trusted)
	c := h.Client()
	first := h.AwaitProvider("jobs", nil).PID
	fetched, cancelled := begin(t, c, "held_action", named("fetched")), begin(t, c, "held_query", named("cancelled"))
	underWay(t, c, fetched)
	underWay(t, c, cancelled)

	h.Reconfigure(jobs(t, `env = { CHANGED = "1" }`) + harness.Trusted)
	h.AwaitProvider("jobs", func(p status.Provider) bool { return p.PID != first && p.PID != 0 })
	cancel(t, c, cancelled).expect(t, call.Failed, call.Cancelled)

	if problem := h.Reconfigure(harness.Plain(t) + harness.Trusted).Problem; problem != "" {
		t.Fatal(problem)
	}
	c.Expect(call.NotFound, harness.HTTP, "held_query", `{}`)
	read(t, c, fetched, "200ms").expect(t, call.Running, "")
	h.Release("jobs", "fetched")
	awaitEnd(t, c, fetched)().expect(t, call.Succeeded, "")
	testenv.Eventually(t, func() error {
		if syscall.Kill(first, 0) == nil {
			return fmt.Errorf("process %d has outlived its last job", first)
		}
		return nil
	})
}

func TestStopWaitsForJobsUntilDrainTimeout(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, jobs(t, noOwnGetExecution)+harness.Trusted)
	c := h.Client()
	watched := watch(t, c, begin(t, c, "held_query", named("watched")))
	alone := underWay(t, c, begin(t, c, "held_action", named("alone"))).ID
	h.Signal(syscall.SIGTERM)
	testenv.Eventually(t, func() error {
		if _, err := c.Do(http.MethodGet, "/healthz", ""); err == nil {
			return fmt.Errorf("%s is still open", h.URL())
		}
		return nil
	})
	h.Release("jobs", "watched")
	contains(t, watched(), `"result":{"name":"watched"}`)
	h.Release("jobs", "alone") // No request keeps the host for this one.
	if code := h.Wait(); code != 0 || strings.Contains(h.Log(), "drain_timeout") {
		t.Fatalf("the host exited with %d, or did not drain", code)
	}

	h.Env = append(h.Env, "CAPHOST_SERVER__DRAIN_TIMEOUT=100ms")
	h.Start()
	read(t, c, alone, "0s").expect(t, call.Succeeded, "")
	query, action := begin(t, c, "held_query", named("query")), begin(t, c, "held_action", named("action"))
	underWay(t, c, query)
	underWay(t, c, action)
	h.Stop()
	h.Start()
	for _, id := range []string{query, action} {
		awaitEnd(t, c, id)().expect(t, call.Unknown, call.OutcomeUnknown)
	}
	c.Books()
}
