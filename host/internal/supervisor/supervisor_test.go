//go:build unix

package supervisor_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func offersEcho(s supervisor.State) bool {
	return s.Description != nil && s.Description.Capability("echo") != nil
}

func missing(t *testing.T, name string) supervisor.Spec {
	return supervisor.Spec{Name: name, Command: []string{filepath.Join(t.TempDir(), "missing")}}
}

// noted has a spec's process write its id to the file "pid" in its state folder.
func noted(spec supervisor.Spec) supervisor.Spec {
	spec.Command = append([]string{"sh", "-c", `echo $$ > "$HOME/pid"; exec "$0"`}, spec.Command...)
	return spec
}

func (r *rig) notedPID(name string) int {
	return must.Get(strconv.Atoi(strings.TrimSpace(must.Read(r.t, r.stateFile(name, "pid")))))
}

func TestEachProviderStartsOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir())
	r.Start([]supervisor.Spec{missing(t, "broken"), fixture(t, "one", "old")})
	if s := r.await("one", supervisor.Running); !offersEcho(s) || s.Limits.Concurrency != 3 || s.PID == 0 || s.Problem != nil {
		t.Errorf("the running provider is %+v", s)
	}
	r.answers("one", "old")
	if s := r.await("broken", supervisor.Down); !strings.Contains(fmt.Sprint(s.Problem), "does not exist") || borrow(s) != nil {
		t.Errorf("the broken provider is %+v", s)
	}
}

func TestACrashedPluginIsRestarted(t *testing.T) {
	t.Parallel()
	r, before := serving(t)
	if _, err := call(r.acquire("one"), `{"do":"exit"}`); err == nil {
		t.Error("a call that ended its plugin was answered")
	}
	after := r.awaitState("one", func(s supervisor.State) bool { return s.Phase == supervisor.Running && s.PID != before.PID })
	if after.Restarts != 1 || !strings.Contains(after.LastExit, "exit status 3") || after.Problem != nil {
		t.Errorf("after the crash it is %+v", after)
	}
	r.answers("one", "old")
	if log := r.RecentLog("one"); !slices.ContainsFunc(log, func(l supervisor.LogLine) bool { return l.Message == "the plugin is down" }) {
		t.Errorf("its log has %v", log)
	}
}

func TestAnUnchangedSpecKeepsItsProcess(t *testing.T) {
	t.Parallel()
	r, before := serving(t)
	r.prepare(fixture(t, "one", "old"), fixture(t, "two", "new")).Commit()
	r.answers("two", "new")
	if after := r.State("one"); after.PID != before.PID {
		t.Errorf("process %d was replaced by %d", before.PID, after.PID)
	}
}

func TestAReplacedProcessFinishesItsCallsAndEnds(t *testing.T) {
	t.Parallel()
	r, old := serving(t)
	held, release := r.hold("one")
	change := r.prepare(fixture(t, "one", "new"))
	r.answers("one", "old")
	unsent := r.acquire("one")
	change.Commit()
	r.answers("one", "new")

	release()
	r.isFrom("old", <-held)
	result, err := call(unsent, `{}`)
	r.isFrom("old", answer{result, err})
	testenv.Eventually(t, func() error { return gone(old.PID) })
	if s := r.State("one"); s.Restarts != 0 || s.LastExit != "" {
		t.Errorf("the replacement counts as a crash: %+v", s)
	}
}

func TestReplacementsDropNoCall(t *testing.T) {
	t.Parallel()
	r, _ := serving(t)
	var callers sync.WaitGroup
	replaced := make(chan struct{})
	defer func() { close(replaced); callers.Wait() }()
	for range 2 {
		callers.Go(func() {
			for {
				instance := borrow(r.State("one"))
				if instance == nil {
					t.Error("for a moment, no process took calls")
					return
				}
				if _, err := call(instance, `{}`); err != nil {
					t.Error(err)
					return
				}
				select {
				case <-replaced:
					return
				default:
				}
			}
		})
	}
	for _, label := range []string{"a", "b", "c"} {
		r.prepare(fixture(t, "one", label)).Commit()
		r.answers("one", label)
	}
}

func TestAnAbortedChangeLeavesAllAsItWas(t *testing.T) {
	t.Parallel()
	r, before := serving(t)
	change := r.prepare(noted(fixture(t, "one", "new")), noted(fixture(t, "two", "new")))
	if failures := change.Failures(); len(failures) > 0 {
		t.Fatal(failures)
	}
	change.Abort()
	must.Succeed(t, errors.Join(gone(r.notedPID("one")), gone(r.notedPID("two"))))
	r.answers("one", "old")
	if r.State("one").PID != before.PID || borrow(r.State("two")) != nil {
		t.Errorf("one is %+v, and two %+v", r.State("one"), r.State("two"))
	}
	r.prepare(noted(fixture(t, "one", "new"))).Commit()
	r.answers("one", "new")
}

func TestTheOldProcessServesUntilItsReplacementStarts(t *testing.T) {
	t.Parallel()
	r, before := serving(t)
	next := fixture(t, "one", "new")
	program, link := next.Command[0], filepath.Join(t.TempDir(), "later")
	next.Command = []string{link}
	change := r.prepare(next)
	if failures := change.Failures(); !strings.Contains(fmt.Sprint(failures["one"]), "does not exist") {
		t.Errorf("the failures are %v", failures)
	}
	change.Commit()
	r.answers("one", "old")
	if s := r.State("one"); s.Phase != supervisor.Running || s.PID != before.PID || s.Problem == nil {
		t.Errorf("after the failure it is %+v", s)
	}

	must.Succeed(t, os.Symlink(program, link))
	if s := r.awaitState("one", func(s supervisor.State) bool { return s.PID != before.PID }); s.Problem != nil || s.Restarts != 0 {
		t.Errorf("once the program is there it is %+v", s)
	}
	r.answers("one", "new")
}

func TestAPluginThatRefusesItsSettingsIsDescribedAndEnded(t *testing.T) {
	t.Parallel()
	r, spec := newRig(t, t.TempDir()), noted(fixture(t, "one", ""))
	spec.Settings = []byte(`{"label":1}`)
	change := r.prepare(spec)
	must.Succeed(t, gone(r.notedPID("one")))
	change.Commit()
	if s := r.State("one"); s.Phase != supervisor.Down || !offersEcho(s) || !errors.As(s.Problem, new(*hosting.SettingsError)) {
		t.Errorf("it is %+v", s)
	}
}

func TestADescriptionOutlivesTheHost(t *testing.T) {
	t.Parallel()
	first, _ := serving(t)
	first.Stop()
	r := newRig(t, first.dir)
	r.Start([]supervisor.Spec{missing(t, "one"), missing(t, "stranger")})
	if s := r.await("one", supervisor.Down); !offersEcho(s) {
		t.Errorf("the provider that once ran is %+v", s)
	}
	if s := r.await("stranger", supervisor.Down); s.Description != nil {
		t.Errorf("the provider that never ran is %+v", s)
	}
}

func TestOnlyABundledPluginIsRunWhileDisabled(t *testing.T) {
	t.Parallel()
	r, bundled, outside := newRig(t, t.TempDir()), noted(fixture(t, "bundled", "")), noted(fixture(t, "outside", ""))
	bundled.Disabled, bundled.Bundled, outside.Disabled = true, true, true
	r.Start([]supervisor.Spec{bundled, outside})
	if s := r.await("bundled", supervisor.Disabled); !offersEcho(s) || borrow(s) != nil {
		t.Errorf("the bundled provider is %+v", s)
	}
	must.Succeed(t, gone(r.notedPID("bundled")))
	s := r.await("outside", supervisor.Disabled)
	if _, err := os.Stat(r.stateFile("outside", "pid")); err == nil || s.Description != nil || borrow(s) != nil {
		t.Errorf("the outside program was run: %+v", s)
	}
}

func TestADisabledProviderFinishesItsCallsAndCanReturn(t *testing.T) {
	t.Parallel()
	r, old := serving(t)
	held, release := r.hold("one")
	spec := fixture(t, "one", "old")
	spec.Disabled = true
	r.prepare(spec).Commit()
	if s := r.State("one"); s.Phase != supervisor.Disabled || !offersEcho(s) || borrow(s) != nil {
		t.Errorf("it is %+v", s)
	}
	release()
	r.isFrom("old", <-held)
	testenv.Eventually(t, func() error { return gone(old.PID) })
	r.prepare(fixture(t, "one", "new")).Commit()
	r.answers("one", "new")
}

func TestStopLeavesNoProcess(t *testing.T) {
	t.Parallel()
	r, draining := serving(t)
	held, _ := r.hold("one")
	r.prepare(fixture(t, "one", "new"), fixture(t, "removed", "")).Commit()
	current, removed := r.State("one"), r.State("removed")
	r.prepare(fixture(t, "one", "new"), missing(t, "retried")).Commit()
	r.Stop()
	must.Succeed(t, errors.Join(gone(draining.PID), gone(current.PID), gone(removed.PID)))
	if a := <-held; a.err == nil {
		t.Errorf("the call that was held got %s", a.result)
	}
	if borrow(r.State("one")) != nil {
		t.Error("a stopped supervisor lends a process")
	}
}
