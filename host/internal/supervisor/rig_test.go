//go:build unix

package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/protocol"
)

// call makes one call of echo, and releases the instance.
func call(instance catalog.Instance, arguments string) ([]byte, error) {
	defer instance.Release()
	request := &protocol.CallRequest{Capability: "echo", Arguments: []byte(arguments), TimeoutMs: protocol.Millis(time.Hour)}
	reply, err := instance.Call(context.Background(), request, hosting.Hooks{})
	return reply.Result, err
}

// rig is a supervisor of real fixture plugins, which ends with the test.
type rig struct {
	*supervisor.Supervisor
	t       *testing.T
	dir     string
	changed chan struct{}
}

func newRig(t *testing.T, dir string) *rig {
	r := &rig{t: t, dir: dir, changed: make(chan struct{}, 1)}
	r.Supervisor = supervisor.New(dir, hclog.New(&hclog.LoggerOptions{Output: t.Output()}), func() {
		select {
		case r.changed <- struct{}{}:
		default:
		}
	})
	t.Cleanup(r.Stop)
	return r
}

// serving returns a rig whose provider "one" answers with the label "old".
func serving(t *testing.T) (*rig, supervisor.State) {
	r := newRig(t, t.TempDir())
	r.Start([]supervisor.Spec{fixture(t, "one", "old")})
	return r, r.await("one", supervisor.Running)
}

func fixture(t *testing.T, name, label string) supervisor.Spec {
	return supervisor.Spec{
		Name: name, Command: []string{harness.Build(t, "host/internal/harness/fixture")},
		Settings: fmt.Appendf(nil, `{"label":%q,"concurrency":3}`, label),
	}
}

func (r *rig) prepare(specs ...supervisor.Spec) *supervisor.Change {
	return r.Prepare(r.t.Context(), specs)
}

func (r *rig) await(name string, phase supervisor.Phase) supervisor.State {
	r.t.Helper()
	return r.awaitState(name, func(s supervisor.State) bool { return s.Phase == phase })
}

// awaitState looks again only when the supervisor says that something changed.
func (r *rig) awaitState(name string, done func(supervisor.State) bool) supervisor.State {
	r.t.Helper()
	for limit := time.After(time.Minute); ; {
		if s := r.State(name); done(s) {
			return s
		}
		select {
		case <-r.changed:
		case <-limit:
			r.t.Fatalf("%s is still %+v", name, r.State(name))
		}
	}
}

// borrow returns the process that would get a call, or nil.
func borrow(s supervisor.State) catalog.Instance {
	instance, _ := s.Acquire("default", access.Credentials{}, time.Minute)
	return instance
}

func (r *rig) acquire(name string) catalog.Instance {
	r.t.Helper()
	instance := borrow(r.State(name))
	if instance == nil {
		r.t.Fatalf("%s takes no call: %+v", name, r.State(name))
	}
	return instance
}

// answers checks the label of the process that gets the provider's next call.
func (r *rig) answers(name, label string) {
	r.t.Helper()
	result, err := call(r.acquire(name), `{}`)
	r.isFrom(label, answer{result, err})
}

type answer struct {
	result []byte
	err    error
}

func (r *rig) isFrom(label string, a answer) {
	r.t.Helper()
	must.Succeed(r.t, a.err)
	if got := must.Decode[struct{ Label string }](r.t, a.result).Label; got != label {
		r.t.Errorf("the process labelled %q answered, want %q", got, label)
	}
}

func (r *rig) stateFile(provider, name string) string {
	return filepath.Join(r.dir, "state", provider, name)
}

// hold returns once the provider is running its first call, which lasts until release.
func (r *rig) hold(name string) (answered <-chan answer, release func()) {
	instance, done := r.acquire(name), make(chan answer, 1)
	go func() {
		result, err := call(instance, `{"do":"hold","text":"held"}`)
		done <- answer{result, err}
	}()
	testenv.Eventually(r.t, func() error {
		if must.Read(r.t, r.stateFile(name, "journal")) == "" {
			return errors.New("the plugin does not have the call")
		}
		return nil
	})
	return done, func() { must.Succeed(r.t, os.WriteFile(r.stateFile(name, "release-held"), nil, 0o600)) }
}

// gone returns an error while the process exists, even unreaped.
func gone(pid int) error {
	if !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return fmt.Errorf("process %d is still there", pid)
	}
	return nil
}
