package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
)

// startJobs starts a host with long queries, actions and the host's own get_execution.
func startJobs(t *testing.T, env ...string) *harness.Host {
	return harness.Start(t, fmt.Sprintf(`
plugin "jobs" {
  command = [%q]
  capability "get_execution" { enabled = false }
}`, harness.Build(t, "host/e2e/long/jobs"))+harness.Trusted, env...)
}

func TestClientsFollowLongCalls(t *testing.T) {
	t.Parallel()
	// Every job has outlasted call_timeout by the time that its client is first answered.
	h := startJobs(t, "CAPHOST_SERVER__CALL_TIMEOUT=1s", "CAPHOST_SERVER__REPLY_WITHIN=1500ms")
	c, endpoint := h.Client(), h.URL()+"/v1/mcp"

	t.Run("TypeScript", func(t *testing.T) {
		const want = "tasks, working, 1 of 2: half way, completed, task-fetched, cancelled\n" +
			"sdk, invocation_in_progress, half way, succeeded, sdk-fetched, cancelled\n"
		if got := harness.Node(t, "jobs.js", endpoint, c.Key, h.StateFile("jobs", "")); got != want {
			t.Errorf("the clients saw\n%s\nwant\n%s", got, want)
		}
		c.Books()
	})

	t.Run("inspector", func(t *testing.T) {
		expect(t, harness.Inspect(t, endpoint, c.Key), "held_action", "get_execution")
	})
}

func TestConformanceScenariosForTasks(t *testing.T) {
	t.Parallel()
	// The scenarios want a task for a job of one second, which would otherwise get its result.
	endpoint := keyed(t, startJobs(t, "CAPHOST_SERVER__REPLY_WITHIN=100ms").Client())
	// The other four need input requests, notifications, or a tool that can only be called as a task.
	const scenarios = "lifecycle capability-negotiation wire-fields request-state-removal request-headers dispatch-and-envelope"
	for scenario := range strings.FieldsSeq(scenarios) {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			expect(t, conform(t, endpoint, "--scenario", "tasks-"+scenario), "SUCCESS")
		})
	}
}
