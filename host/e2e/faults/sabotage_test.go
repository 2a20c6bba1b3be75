//go:build unix

package faults

import (
	"fmt"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

// TestCheckerSeesEachBreach breaks each guarantee in a real installation's
// store. Each step must make the checker report what it did not before.
func TestCheckerSeesEachBreach(t *testing.T) {
	t.Parallel()
	s := newEmbedded(t)
	h, traffic := s.hosts[0], s.newTraffic(t.Context())
	send := func(id, fields string) {
		traffic.send(harness.Client{Host: h, Key: s.keys["metered"]}, harness.HTTP, "echo", invocation{"metered", id}, fields)
	}
	for _, id := range []string{"a", "b", "c", "d", "e", "f", "f"} {
		send(id, `"text":"hello"`)
	}
	send("failure", `"do":"fail","provider":"first"`)
	refund, lost := order{"plain", "1 " + string(cutActed)}, invocation{"plain", "lost"}
	traffic.intents[lost] = intent{order: refund, capability: guarded}
	unknown, _ := traffic.send(harness.Client{Host: h, Key: s.keys["plain"]}, harness.HTTP, guarded, lost, fmt.Sprintf(`"order":%q`, refund.name))
	if unknown.code != call.OutcomeUnknown {
		t.Fatalf("an action whose connection was cut got %+v", unknown)
	}
	traffic.resolve(refund, unknown.execution.ID)
	s.settle()
	h.Kill() // or it would mend some of this
	before := traffic.gather().check()
	if len(before) > 0 {
		t.Fatalf("before any sabotage: %v", before)
	}
	expect := func(want breach) {
		t.Helper()
		after := traffic.gather().check()
		if len(before[want]) > 0 || len(after[want]) == 0 {
			t.Errorf("%s: reported %d times before it was so, and %d times after", want, len(before[want]), len(after[want]))
		}
		before = after
	}
	for _, step := range []struct {
		want breach
		sql  string
	}{
		{wrongUsage, `UPDATE usage SET calls = calls + 1`},
		{wrongQuota, `UPDATE quotas SET used = used - 1`},
		{brokenChain, `UPDATE calls SET duration_ms = duration_ms + 1 WHERE invocation_id = 'a'`},
		{unlogged, `DELETE FROM calls WHERE status = 'refused'`},
		{wrongLog, `DELETE FROM calls WHERE invocation_id = 'a'`},
		{wrongAnswer, `UPDATE executions SET result_size = result_size - 1 WHERE invocation_id = 'b'`},
		{leftRunning, `UPDATE executions SET status = 'running' WHERE invocation_id = 'failure'`},
		{ranUnrecorded, `DELETE FROM executions WHERE invocation_id = 'c'`},
		{neverRan, `UPDATE executions SET provider = 'second' WHERE invocation_id = 'd'`},
		{undocumented, `DELETE FROM calls WHERE status = 'resolution'`},
		{wrongEffect, `UPDATE executions SET status = 'failed', resolution = '' WHERE invocation_id = 'lost'`},
	} {
		s.exec(step.sql)
		expect(step.want)
	}
	h.Start()
	send("c", `"text":"hello"`) // Its claim is gone, so it really does run again.
	expect(ranTwice)
}
