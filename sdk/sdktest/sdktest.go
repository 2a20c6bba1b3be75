// Package sdktest tests a plugin as a host would run it. [Check] is the
// conformance kit, the same as "caphost plugin check":
//
//	func TestPlugin(t *testing.T) { sdktest.Check(t, plugin()) }
//
// [Start] runs the plugin for calls of your own.
//
// The plugin gets a process of its own: the test binary starts again, runs the
// same test up to the same call, and serves the plugin from there. So the
// test's name must not change from run to run, what comes before the call must
// not print to standard output, and the plugin shares no variable with the
// test. Point it at a test server through [Settings].
package sdktest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/conform"
)

// Check fails the test for each way in which the plugin would let a host or a
// client down, and says what to change. It covers the handshake, schemas,
// descriptions, secrets, settings, health, the plugin's examples, deadlines,
// cancellation, concurrent calls, and exit with the host.
//
// The examples really run, at the plugin's declared rate. Under -race, a data
// race between calls is a failure too. An action's examples run only with
// [RunActions], and then once each.
func Check(t *testing.T, plugin sdk.Plugin, options ...Option) {
	t.Helper()
	plan, here := prepare(t, plugin, options)
	if !here {
		return
	}
	for _, result := range conform.Check(t.Context(), plan).Results {
		for _, problem := range result.Problems {
			t.Errorf("%s: %s", result.Check, problem)
		}
		for _, action := range result.NotRun {
			t.Logf("%s: those of the action %s were not run; sdktest.RunActions runs each once", result.Check, action)
		}
	}
}

// Process is a plugin that [Start] has started. It is safe for concurrent use.
type Process struct {
	t       *testing.T
	session *conform.Session
}

// Start runs and configures the plugin until the test ends, and fails the test
// if it cannot. Give each Start a test or subtest of its own. Of the options,
// [Settings], [Credentials] and [Sibling] apply.
func Start(t *testing.T, plugin sdk.Plugin, options ...Option) *Process {
	t.Helper()
	plan, here := prepare(t, plugin, options)
	if !here {
		fmt.Fprintln(os.Stderr, "sdktest: give each Start a test or subtest of its own, with no Check after it")
		os.Exit(1)
	}
	session, err := conform.Launch(t.Context(), plan.Subject)
	if err != nil {
		t.Fatalf("starting %s: %v", plugin.Name(), err)
	}
	t.Cleanup(session.Stop)
	if err := session.Configure(t.Context(), plan.Settings); err != nil {
		t.Fatalf("starting %s: %v", plugin.Name(), err)
	}
	return &Process{t, session}
}

// Call calls a capability and decodes its result into result, a pointer. The
// arguments are a struct, a map or a [json.RawMessage]. Both are checked
// against their schemas. What a client would see as an error is an [*sdk.Error].
//
// The error's Detail is a [json.RawMessage], or nil. From an action, NotRun is
// set whenever a host would record it as not done; without it, the outcome is
// unknown.
func (p *Process) Call(capability string, arguments, result any) error {
	call, err := newCall(capability, arguments)
	if err != nil {
		return err
	}
	reply, err := p.session.Call(p.t.Context(), call, 0)
	if f, ok := errors.AsType[*hosting.Failure](err); ok {
		e := &sdk.Error{Kind: sdk.Kind(f.Code), Field: f.Field, Message: f.Message, RetryAfter: f.RetryAfter, NoFault: f.NoFault}
		if f.Detail != nil {
			e.Detail = json.RawMessage(f.Detail)
		}
		if p.session.IsAction(capability) {
			e.NotRun, e.Partial = f.NotRun, f.Partial
		}
		if f.Cause != "" && f.Cause != e.Error() {
			e.Cause = errors.New(f.Cause)
		}
		return e
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(reply.Result, result)
}

// servingVar tells a test binary which of its calls is to serve the plugin.
const servingVar = "CAPHOST_SDKTEST"

// uses counts each test's calls of Check and Start.
var uses = struct {
	sync.Mutex
	count map[*testing.T]int
}{count: map[*testing.T]int{}}

// prepare returns the plan in the test's own process. In a plugin's process it
// serves, or returns false if that is left to a later call.
func prepare(t *testing.T, plugin sdk.Plugin, options []Option) (plan conform.Plan, here bool) {
	t.Helper()
	uses.Lock()
	uses.count[t]++
	id := fmt.Sprintf("%q#%d", t.Name(), uses.count[t])
	uses.Unlock()
	if serving := os.Getenv(servingVar); serving == id {
		sdk.Serve(plugin)
	} else if serving != "" {
		return plan, false
	}

	program, err := os.Executable()
	if err != nil {
		t.Fatalf("finding the test binary: %v", err)
	}
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	// The plugin's process never reaches its test's clean-up, so its temporary
	// files go where this one's will.
	scratch := t.TempDir()
	plan.StateDir = t.TempDir()
	plan.Spec = hosting.Spec{
		Command: []string{program, "-test.run=" + strings.Join(levels, "/")},
		Env: append(os.Environ(), servingVar+"="+id, "TMPDIR="+scratch, "GOTMPDIR="+scratch,
			// By default the race detector holds up every exit for a second.
			"GORACE="+cmp.Or(os.Getenv("GORACE"), "atexit_sleep_ms=0")),
		Log: logTo(t),
	}
	for _, option := range options {
		if err := option.apply(&plan); err != nil {
			t.Fatal(err)
		}
	}
	return plan, true
}

// logTo passes the plugin's lines to the test's log, for as long as it is open.
func logTo(t *testing.T) func(hosting.LogLine) {
	var mu sync.Mutex
	open := true
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		open = false
	})
	return func(line hosting.LogLine) {
		mu.Lock()
		defer mu.Unlock()
		if open {
			_, _ = fmt.Fprintln(t.Output(), "plugin:", line)
		}
	}
}
