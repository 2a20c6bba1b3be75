package calls

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestKillNineUnderLoadLosesNothingAndRunsNothingTwice(t *testing.T) {
	t.Parallel()
	h := harness.New(t, harness.Fixture("one")+harness.Everyone)
	random := rand.New(rand.NewPCG(1, 2))
	arguments := func(id string) string {
		return fmt.Sprintf(`{"invocation_id":%q,"do":"sleep","millis":%d}`, id, id[len(id)-1]%4*3)
	}
	var mu sync.Mutex
	answered, interrupted := map[string]call.Execution{}, []string{}
	for round := range 20 {
		h.Start()
		c, plugin := h.Client(), h.AwaitProvider("one", nil).PID
		progress := make(chan struct{}, 1)
		var load sync.WaitGroup
		for worker := range 16 {
			load.Go(func() {
				for n := 0; ; n++ {
					id := fmt.Sprint(round, ".", worker, ".", n)
					a, err := c.Try(harness.Transports[worker%4], "echo", arguments(id))
					mu.Lock()
					if err != nil {
						interrupted = append(interrupted, id)
					} else if a.Code == "" {
						answered[id] = *a.Execution
					} else {
						t.Errorf("%s: %s", id, a)
					}
					mu.Unlock()
					select {
					case progress <- struct{}{}:
					default:
					}
					if err != nil {
						return
					}
				}
			})
		}
		for range 1 + random.IntN(200) {
			<-progress
		}
		h.Kill()
		load.Wait()
		testenv.Eventually(t, func() error {
			if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", plugin)); err == nil && !strings.Contains(string(stat), ") Z ") {
				return fmt.Errorf("the plugin has outlived its host: %s", stat)
			}
			return nil
		})
	}

	h.Start()
	c := h.Client()
	stored := map[string]call.Execution{}
	for _, e := range c.Books().Executions {
		stored[e.InvocationID] = e
	}
	for id, e := range answered {
		if fmt.Sprint(stored[id]) != fmt.Sprint(e) {
			t.Errorf("%+v was answered, and the ledger has %+v", e, stored[id])
		}
	}
	// A client that got no answer sends the same id again.
	retries := map[call.Code]int{}
	for _, id := range interrupted {
		want := map[call.Status]call.Code{call.Succeeded: call.DuplicateInvocation, call.Unknown: call.OutcomeUnknown}[stored[id].Status]
		stored[id] = *c.Expect(want, harness.HTTP, "echo", arguments(id)).Execution
		retries[want]++
	}
	runs := map[string]int{}
	for _, run := range h.Journal("one") {
		if runs[run.InvocationID]++; runs[run.InvocationID] > 1 || stored[run.InvocationID].ID != run.ExecutionID {
			t.Errorf("%+v ran twice, or unrecorded", run)
		}
	}
	for id, e := range stored {
		if e.Status == call.Succeeded && runs[id] == 0 {
			t.Errorf("%s succeeded without running", id)
		}
	}
	if retries[call.OutcomeUnknown] == 0 {
		t.Error("no kill fell inside a call")
	}
	c.Books()
	h.Run("audit", "verify")
	t.Logf("%d calls were answered; the retries of the others got %v", len(answered), retries)
}

// A limit on the size of the host's files stands for the full disk, since it
// needs no privilege: either way, writes fail until it is lifted.
func TestAFullDiskRunsNothingUnrecorded(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Everyone)
	c := h.Client()
	c.Expect("", harness.HTTP, "echo", `{"invocation_id":"before"}`)
	const held = `{"invocation_id":"during","do":"hold","text":"x"}`
	during := begin(c, harness.HTTP, held)
	awaitRuns(h, "one", 2)

	var roomy unix.Rlimit
	must.Succeed(t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, nil, &roomy))
	must.Succeed(t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: roomy.Max}, nil))
	h.Release("one", "x")
	for _, via := range harness.Transports {
		a := c.Expect(call.LedgerUnavailable, via, "echo", `{"invocation_id":"after"}`)
		if a.Execution != nil || via == harness.HTTP && a.Status != http.StatusServiceUnavailable {
			t.Errorf("the refusal is %s", a)
		}
	}
	if a := <-during; a.Code != call.OutcomeUnknown {
		t.Errorf("a result that could not be written gave %s", a)
	}
	if r, err := c.Do(http.MethodGet, "/readyz", ""); err != nil || r.Status != http.StatusServiceUnavailable {
		t.Errorf("readiness is %d %s (error: %v)", r.Status, r.Body, err)
	}
	harness.Get[struct{}](c, "/v1/executions/before")

	must.Succeed(t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, &roomy, nil))
	h.Await(func(s status.Host) bool { return !s.Ledger.Unavailable })
	c.Expect(call.OutcomeUnknown, harness.HTTP, "echo", held)
	c.Expect("", harness.HTTP, "echo", `{"invocation_id":"after"}`)
	if b, runs := c.Books(), h.Journal("one"); len(b.Executions) != 3 || len(runs) != 3 {
		t.Errorf("the ledger has %+v, and the provider ran %+v", b.Executions, runs)
	}
	h.Run("audit", "verify")
}
