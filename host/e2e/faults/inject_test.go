//go:build unix

package faults

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// part is what a fault breaks. A round breaks and mends parts in this order,
// since doing either to one can need the later ones whole, or the earlier mended.
type part int

const (
	commit part = iota
	stream
	plugin
	database
	natsServer
	host
)

// kind is a way to break the nth of a part. It returns what mends it, if anything must.
type kind struct {
	name  string
	part  part
	apply func(n int) (mend func())
}

type fault struct {
	kind
	n int
}

func (f fault) String() string { return fmt.Sprintf("%s (%d)", f.name, f.n) }

// deck deals every kind of fault once before it deals any again.
type deck struct {
	kinds  []kind
	random *rand.Rand
	left   []kind
}

// deal returns up to three faults to have at once, and for how long.
func (d *deck) deal(hosts int) (round []fault, length time.Duration) {
	for size := 1 + d.random.IntN(3); len(round) < size; d.left = d.left[1:] {
		if len(d.left) == 0 {
			d.left = slices.Clone(d.kinds)
			d.random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
		}
		next := fault{d.left[0], d.random.IntN(hosts)}
		if slices.ContainsFunc(round, func(f fault) bool { return f.part == next.part && (f.part != host || f.n == next.n) }) {
			break
		}
		round = append(round, next)
	}
	slices.SortStableFunc(round, func(a, b fault) int { return cmp.Compare(a.part, b.part) })
	// About half outlast a lease, and a call's timeout.
	return round, time.Duration(100+d.random.Int64N(2*lease.Milliseconds())) * time.Millisecond
}

func (s *site) inject(round []fault, length time.Duration) {
	var mends []func()
	defer func() {
		for _, mend := range mends {
			mend()
		}
	}()
	for _, f := range round {
		if mend := f.apply(f.n); mend != nil {
			mends = append(mends, mend)
		}
	}
	if len(mends) > 0 {
		time.Sleep(length)
	}
}

func (s *site) kinds() []kind {
	kinds := []kind{
		{"kill a host", host, func(n int) func() {
			s.hosts[n].Kill()
			return s.hosts[n].Start
		}},
		{"stop a host", host, func(n int) func() {
			s.hosts[n].Signal(syscall.SIGTERM)
			return func() {
				if code := s.hosts[n].Wait(); code != 0 {
					s.t.Errorf("host %d exited with %d", n, code)
				}
				s.hosts[n].Start()
			}
		}},
		{"pause a host", host, func(n int) func() { return pause(s.hosts[n].Signal) }},
		{"kill a plugin", plugin, func(n int) func() {
			s.plugin(n)(syscall.SIGKILL)
			return nil
		}},
		{"pause a plugin", plugin, func(n int) func() { return pause(s.plugin(n)) }},
		{"purge the stream", stream, s.tamper(func(ctx context.Context, js jetstream.JetStream) error {
			stream, err := js.Stream(ctx, "CAPHOST")
			if err != nil {
				return err
			}
			return stream.Purge(ctx)
		})},
		{"delete the stream", stream, s.tamper(func(ctx context.Context, js jetstream.JetStream) error { return js.DeleteStream(ctx, "CAPHOST") })},
		{"delete a consumer", stream, s.tamper(func(ctx context.Context, js jetstream.JetStream) error {
			return js.DeleteConsumer(ctx, "CAPHOST", "caphost-audit")
		})},
	}
	if s.postgres == nil {
		return append(kinds, kind{"lock the store", database, s.lockStore}, kind{"kill a host and wipe NATS", host, func(n int) func() {
			s.hosts[n].Kill()
			must.Succeed(s.t, os.RemoveAll(filepath.Join(s.hosts[n].DataDir, "nats")))
			return s.hosts[n].Start
		}})
	}
	resume := func() { must.Succeed(s.t, s.postgres.Resume()) }
	return append(kinds, []kind{
		{"cut a commit, which is lost", commit, s.cut(pgtest.Dropped)},
		{"cut a commit, which lands", commit, s.cut(pgtest.Landed)},
		{"cut a commit, which lands late", commit, s.cut(pgtest.Late)},
		{"silence a host's link to PostgreSQL", database, func(n int) func() {
			s.networks[n].Freeze()
			return s.networks[n].Thaw
		}},
		{"restart PostgreSQL", database, func(int) func() {
			s.postgres.Stop()
			return resume
		}},
		{"crash PostgreSQL", database, func(int) func() {
			s.postgres.Crash()
			return resume
		}},
		{"kill a NATS server", natsServer, func(n int) func() {
			s.nats.Servers[n].Kill()
			return s.nats.Servers[n].Start
		}},
		{"pause a NATS server", natsServer, func(n int) func() { return pause(s.nats.Servers[n].Signal) }},
		{"kill and wipe every NATS server", natsServer, func(int) func() {
			for _, server := range s.nats.Servers {
				server.Kill()
				must.Succeed(s.t, os.RemoveAll(server.Dir))
			}
			return func() {
				for _, server := range s.nats.Servers {
					server.Start()
				}
			}
		}},
	}...)
}

func pause(signal func(os.Signal)) (mend func()) {
	signal(syscall.SIGSTOP)
	return func() { signal(syscall.SIGCONT) }
}

// plugin returns what signals the busiest of a host's plugins that are running:
// one for queries, and one for actions.
func (s *site) plugin(n int) func(os.Signal) {
	var processes []*os.Process
	for _, names := range [][]string{providers, shops} {
		var pid int
		s.hosts[n].Await(func(h status.Host) bool {
			for _, p := range h.Providers {
				if slices.Contains(names, p.Name) {
					pid = cmp.Or(pid, p.PID)
				}
			}
			return pid != 0
		})
		processes = append(processes, must.Get(os.FindProcess(pid)))
	}
	return func(signal os.Signal) {
		for _, process := range processes {
			_ = process.Signal(signal) // Its host may have ended it.
		}
	}
}

func (s *site) tamper(do func(context.Context, jetstream.JetStream) error) func(int) func() {
	return func(int) func() {
		testenv.Eventually(s.t, func() error { return s.withStream(do) })
		return nil
	}
}

func (s *site) cut(fate pgtest.Fate) func(int) func() {
	return func(n int) func() {
		select {
		case <-s.networks[n].CutCommit(fate):
		case <-time.After(time.Minute):
			s.t.Fatalf("host %d committed nothing for a minute", n)
		}
		return nil
	}
}

// lockStore holds SQLite's write lock, as a disk that has stalled would.
func (s *site) lockStore(int) func() {
	locked, release, released := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		released <- s.engine.Write(context.Background(), store.Lazy, func(store.Tx) error {
			close(locked)
			<-release
			return nil
		})
	}()
	select {
	case <-locked:
	case err := <-released:
		s.t.Fatalf("locking the store: %v", err)
	}
	return func() {
		close(release)
		must.Succeed(s.t, <-released)
	}
}
