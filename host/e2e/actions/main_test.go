// Package actions tests calls that change things, through the built binary and
// against an upstream that counts. Start at outcomes_test.go.
package actions

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // These tests mostly wait.
	os.Exit(m.Run())
}

// upstream counts the requests for each order, and answers as the order's last word says.
type upstream struct {
	*httptest.Server
	release chan struct{}

	mu     sync.Mutex
	counts map[string]int
	// reused holds the orders that came on a connection which had been used before.
	reused, connections map[string]bool
}

func newUpstream(t *testing.T) *upstream {
	u := &upstream{release: make(chan struct{}), counts: map[string]int{}, reused: map[string]bool{}, connections: map[string]bool{}}
	u.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		order := r.URL.Query().Get("order")
		u.mu.Lock()
		u.counts[order]++
		u.reused[order], u.connections[r.RemoteAddr] = u.connections[r.RemoteAddr], true
		u.mu.Unlock()
		word := order[strings.LastIndex(order, "-")+1:]
		switch status, _ := strconv.Atoi(word); {
		case word == "drop":
			panic(http.ErrAbortHandler)
		case word == "hold":
			select {
			case <-u.release:
			case <-r.Context().Done():
			}
		case word == "refused":
			http.Error(w, "no such order for "+r.Header.Get("Authorization"), http.StatusNotFound)
		case word == "wordy":
			http.Error(w, strings.Repeat("é", 10_000), http.StatusConflict)
		case status >= 300:
			w.Header().Set("Retry-After", "1")
			w.Header().Set("Location", r.URL.String())
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(u.Close)
	return u
}

func (u *upstream) count(order string) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.counts[order]
}

func (u *upstream) saw(t *testing.T, order string, want int) {
	t.Helper()
	if got := u.count(order); got != want {
		t.Errorf("the upstream saw %s %d times, want %d", order, got, want)
	}
}

// refund returns the arguments of a call, with further members.
func refund(id, order string, more ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf(`"invocation_id":%q,"order":%q`, id, order)}, more...), ",") + "}"
}

func repeatOf(e *call.Execution) string { return fmt.Sprintf(`"repeat_of":%q`, e.ID) }

// openStore opens a host's store beside it, as a command does.
func openStore(t *testing.T, h *harness.Host) (*store.Store, store.Engine) {
	engine := must.Get(sqlite.Open(t.Context(), filepath.Join(h.DataDir, sqlite.FileName)))
	s := must.Get(store.New(t.Context(), engine))
	t.Cleanup(func() { _ = s.Close() })
	return s, engine
}

// crowd makes n calls at once, and counts their codes.
func crowd(t *testing.T, n int, try func(i int) (harness.Answer, error)) (codes map[call.Code]int, answers []harness.Answer) {
	t.Helper()
	codes, answers = map[call.Code]int{}, make([]harness.Answer, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			var err error
			if answers[i], err = try(i); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	for _, a := range answers {
		codes[a.Code]++
	}
	return codes, answers
}

func via(i int) harness.Transport { return harness.Transports[i%len(harness.Transports)] }
