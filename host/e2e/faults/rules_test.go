//go:build unix

package faults

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// TestCheckerSeesEachRuleRemoved takes one rule for actions out of a real host,
// and sends it the fault test's own clients. The evidence is left as it is.
func TestCheckerSeesEachRuleRemoved(t *testing.T) {
	t.Parallel()
	reconfigure := func(old, with string) func(*site) {
		return func(s *site) { s.hosts[0].Reconfigure(replace(s.t, s.configuration(), old, with)) }
	}
	for name, c := range map[string]struct {
		want   breach
		remove func(*site)
	}{
		"the guard": {doneTwice, reconfigure(`repeat_window = "12h"`, `repeat_window = "0s"`)},
		"approval":  {unapproved, reconfigure("approval = true", "approval = false")},
		"one run for an approval": {approvalReused, func(s *site) {
			s.exec(`CREATE TRIGGER keep BEFORE DELETE ON approvals BEGIN SELECT RAISE(IGNORE); END`)
		}},
		"no failover": {sentTwice, func(s *site) {
			h := s.hosts[0]
			h.Stop()
			h.Program = buildWith(h, "host/internal/invoke/run.go", "if r.action && r.claimed {", "if false {")
			h.Start()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newEmbedded(t)
			c.remove(s)
			ctx, cancel := context.WithCancel(t.Context())
			tr := s.newTraffic(ctx)
			var approver, clients sync.WaitGroup
			approver.Go(tr.approve)
			for n := range uint64(120) {
				clients.Go(func() { tr.act(1, n, rand.New(rand.NewPCG(1, n))) })
			}
			clients.Wait()
			cancel()
			approver.Wait()
			s.settle()

			found := tr.gather().check()
			if len(found[c.want]) == 0 {
				t.Fatalf("the checker did not report that %s", c.want)
			}
			t.Logf("%s, %d times. The first: %s", c.want, len(found[c.want]), found[c.want][0])
			delete(found, c.want)
			for other, cases := range found {
				t.Errorf("it also reported that %s: %s", other, cases[0])
			}
		})
	}
}

func replace(t testing.TB, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("%q is gone, so this test must learn where the rule now is", old)
	}
	return strings.ReplaceAll(text, old, with)
}

// buildWith builds the host with a change to one file.
func buildWith(h *harness.Host, file, old, with string) (program string) {
	changed := replace(h.T, must.Read(h.T, filepath.Join(harness.Root(), file)), old, with)
	return harness.BuildWith(h.T, harness.Root(), map[string]string{file: changed})
}
