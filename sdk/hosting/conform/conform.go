// Package conform is the conformance kit: the checks behind package sdktest
// and "caphost plugin check". Start at Check. It has no stable API.
package conform

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/caphost/caphost/sdk/hosting"
)

// Plan is a subject, and what to ask of it beyond its own examples.
type Plan struct {
	Subject
	// Examples are further calls that should succeed.
	Examples []Call
	// Slow are calls that go on until their deadline.
	Slow []Call
	// RunActions runs the plugin's own examples of its actions, once each. An
	// action in Examples or Slow is run once whether or not this is set.
	RunActions bool
	// Unpaced ignores the plugin's declared rate.
	Unpaced bool
	// Typed, if set, makes the settings once their schema is known.
	Typed func(*hosting.Description) ([]byte, error)
}

// Result is the outcome of one check.
type Result struct {
	Check string `json:"check"`
	// Problems each say what is wrong, and what to change.
	Problems []string `json:"problems,omitempty"`
	// Skipped is set when an earlier failure left nothing to check.
	Skipped bool `json:"skipped,omitempty"`
	// NotRun names the actions whose own examples were not run, as nobody asked for that.
	NotRun []string `json:"not_run,omitempty"`
}

// Report has a result for every check.
type Report struct {
	Results []Result
	// Description is nil if the plugin did not start.
	Description *hosting.Description
}

// Passed reports whether no check found a problem.
func (r Report) Passed() bool {
	for _, result := range r.Results {
		if len(result.Problems) > 0 {
			return false
		}
	}
	return true
}

// checker holds what one check leaves for the next.
type checker struct {
	plan      Plan
	session   *Session
	launchErr error
	pace      *rate.Limiter
	answered  []answer // the examples of queries that succeeded, which may be run again
	acted     []Call   // the calls of actions that were made, which may not
	notRun    []string // for the Result of the check in progress
	raced     atomic.Bool
}

var checks = []struct {
	name string
	run  func(*checker, context.Context) []string
	// vital is whether the later checks depend on this one.
	vital bool
}{
	{"handshake", (*checker).handshake, true},
	{"schemas", (*checker).schemas, true},
	{"descriptions", (*checker).descriptions, false},
	{"secrets", (*checker).secrets, false},
	{"settings", (*checker).settings, true},
	{"health", (*checker).health, false},
	{"examples", (*checker).examples, true},
	{"deadlines", (*checker).deadlines, true},
	{"cancellation", (*checker).cancellation, true},
	{"concurrency", (*checker).concurrency, true},
	{"exit", (*checker).exit, false},
}

// Check runs the plugin through every check, and stops it.
func Check(ctx context.Context, plan Plan) Report {
	c := &checker{plan: plan}
	var report Report
	stopped := false
	for _, check := range checks {
		result := Result{Check: check.name, Skipped: stopped}
		if !stopped {
			result.Problems = check.run(c, ctx)
			result.NotRun, c.notRun = c.notRun, nil
			stopped = check.vital && len(result.Problems) > 0
		}
		report.Results = append(report.Results, result)
	}
	if c.session != nil {
		report.Description = c.session.Description()
		c.session.Stop()
	}
	return report
}

func (c *checker) handshake(ctx context.Context) []string {
	subject := c.plan.Subject
	subject.Spec.Unguarded = true
	subject.Spec.Log = func(line hosting.LogLine) {
		if strings.Contains(line.Message, "WARNING: DATA RACE") {
			c.raced.Store(true)
		}
		if c.plan.Spec.Log != nil {
			c.plan.Spec.Log(line)
		}
	}
	c.session, c.launchErr = Launch(ctx, subject)
	if _, started := errors.AsType[*hosting.DescriptionError](c.launchErr); started {
		return nil
	}
	return problems(c.launchErr)
}

func (c *checker) schemas(context.Context) []string { return problems(c.launchErr) }

// problems lists the errors that errors.Join put on lines of their own.
func problems(err error) []string {
	if err == nil {
		return nil
	}
	return strings.Split(err.Error(), "\n")
}
