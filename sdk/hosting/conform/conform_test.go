package conform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

type word struct {
	Word string `json:"word" doc:"Any word."`
}

type handler = func(context.Context, word) (word, error)

// echo is a sound capability. It waits out its deadline for the word "slow".
func echo(ctx context.Context, in word) (word, error) {
	if in.Word == "slow" {
		<-ctx.Done()
	}
	return in, ctx.Err()
}

func serve(fn handler, parts ...sdk.Part) {
	sdk.Serve(sdk.New("subject", append(parts, sdk.Capability("echo", "Echoes.", fn, word{"a"}, word{"b"}))...))
}

func takes[S any](limits sdk.Limits) sdk.Part {
	return sdk.Settings(func(context.Context, sdk.Setup, S) (sdk.Limits, error) { return limits, nil })
}

// crowded calls fn in place of echo while other calls are running. Once a call
// has been cancelled, calls linger, so that those of the next check overlap.
func crowded(fn handler) handler {
	var running atomic.Int32
	var lingering atomic.Bool
	return func(ctx context.Context, in word) (word, error) {
		if in.Word == "slow" {
			<-ctx.Done()
			lingering.Store(true)
			return in, ctx.Err()
		}
		defer running.Add(-1)
		if running.Add(1) > 1 {
			return fn(ctx, in)
		}
		if lingering.Load() {
			select {
			case <-time.After(500 * time.Millisecond):
			case <-ctx.Done():
			}
		}
		return in, nil
	}
}

func refuse(context.Context, word) (word, error) { return word{}, errors.New("busy") }

// subjects are plugins that each fail one check, or none.
var subjects = map[string]struct {
	check, want string
	main        func()
}{
	"sound": {main: func() { serve(echo) }},
	"within its limit": {main: func() {
		serve(crowded(refuse), takes[struct{}](sdk.Limits{Concurrency: 1}))
	}},
	"within its rate": {main: func() {
		var calls atomic.Int32
		var once sync.Once
		var first time.Time
		serve(func(ctx context.Context, in word) (word, error) {
			once.Do(func() { first = time.Now() })
			if n := calls.Add(1); n > 12 && time.Since(first) < time.Second {
				return refuse(ctx, in)
			}
			return echo(ctx, in)
		}, takes[struct{}](sdk.Limits{Rate: sdk.Rate{Calls: 5, Per: time.Second}}))
	}},
	"prints": {"handshake", "print to standard error", func() { fmt.Println("starting"); serve(echo) }},
	"has an interface": {"schemas", "Value: interface {} has no schema", func() {
		type out struct{ Value any }
		serve(echo, sdk.Capability("other", "Other.", func(context.Context, word) (out, error) { return out{}, nil }))
	}},
	"is undescribed": {"descriptions", "other has no description", func() { serve(echo, sdk.Capability("other", "", echo, word{"a"})) }},
	"has a bare argument": {"descriptions", "the argument Bare of other has no description", func() {
		type in struct{ Bare int }
		serve(echo, sdk.Capability("other", "Other.", func(context.Context, in) (word, error) { return word{}, nil }, in{}))
	}},
	"has a plain key": {"secrets", "make it an sdk.Secret", func() {
		serve(echo, takes[struct {
			Key string `json:"api_key,omitempty" doc:"A key."`
		}](sdk.Limits{}))
	}},
	"lacks a setting": {"settings", `"word" is required; give the check settings`, func() { serve(echo, takes[word](sdk.Limits{})) }},
	"is unwell": {"health", `it reports "no database"`, func() {
		serve(echo, sdk.Health(func(context.Context) error { return errors.New("no database") }))
	}},
	"has no example":    {"examples", "other has no example", func() { serve(echo, sdk.Capability("other", "Other.", echo)) }},
	"fails its example": {"examples", "gave provider_failed: busy", func() { serve(refuse) }},
	"has an action whose example is not valid": {"examples", "would give invalid_argument", func() {
		type in struct {
			Cents int `json:"cents" min:"1" doc:"How much."`
		}
		serve(echo, sdk.Action("pay", "Pays.", func(context.Context, in) (word, error) { return word{}, nil }, in{}))
	}},
	"breaks its schema": {"examples", `"word" must be one of`, func() {
		type out struct {
			Word string `json:"word" enum:"yes"`
		}
		serve(echo, sdk.Capability("other", "Other.", func(context.Context, word) (out, error) { return out{}, nil }, word{}))
	}},
	"returns its secret": {"examples", "has a secret setting in its result", func() {
		serve(func(context.Context, word) (word, error) { return word{"open-sesame"}, nil }, takes[struct {
			Key sdk.Secret `json:"key" doc:"A key."`
		}](sdk.Limits{}))
	}},
	"exits in a call": {"examples", "exit status 7", func() {
		serve(func(context.Context, word) (word, error) { os.Exit(7); return word{}, nil })
	}},
	"ignores its deadline": {"deadlines", "pass the call's context", func() {
		serve(func(_ context.Context, in word) (word, error) { return echo(context.Background(), in) })
	}},
	"hides its deadline": {"deadlines", "report provider_timeout", func() {
		serve(func(ctx context.Context, in word) (word, error) {
			if _, err := echo(ctx, in); err != nil {
				return refuse(ctx, in)
			}
			return in, nil
		})
	}},
	"keeps a lock": {"cancellation", "release what a call holds", func() {
		var held atomic.Bool
		serve(func(ctx context.Context, in word) (word, error) {
			if held.Load() {
				return refuse(ctx, in)
			}
			deadline, _ := ctx.Deadline()
			held.Store(in.Word == "slow" && time.Until(deadline) > time.Second)
			return echo(ctx, in)
		})
	}},
	"fails in company": {"concurrency", "declare a concurrency limit", func() { serve(crowded(refuse)) }},
	"mixes calls up": {"concurrency", "got the result of another", func() {
		serve(crowded(func(context.Context, word) (word, error) { return word{"a"}, nil }))
	}},
	// It prints what the race detector would, which is there only under -race.
	"races": {"concurrency", "data race", func() { fmt.Fprintln(os.Stderr, "WARNING: DATA RACE"); serve(echo) }},
	"lingers": {"exit", "would outlive a host", func() {
		_ = os.Unsetenv(protocol.LifelineVar)
		serve(echo)
	}},
}

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "subject" {
		subjects[os.Args[2]].main()
	}
	if len(os.Args) == 3 && os.Args[1] == "acting" {
		acting(os.Args[2])
	}
	os.Exit(m.Run())
}

func TestEachBrokenPluginFailsItsCheckAlone(t *testing.T) {
	// Most of the time goes in waiting, so run more at once than t.Parallel would.
	var running sync.WaitGroup
	covered := map[string]bool{}
	for name, subject := range subjects {
		covered[subject.check] = true
		running.Go(func() {
			plan := Plan{Slow: []Call{{Capability: "echo", Arguments: []byte(`{"word":"slow"}`)}}}
			plan.Spec = hosting.Spec{Command: []string{os.Args[0], "subject", name}}
			if name == "returns its secret" {
				plan.Settings = []byte(`{"key":"open-sesame"}`)
			}
			report := Check(t.Context(), plan)
			for _, r := range report.Results {
				got := strings.Join(r.Problems, "\n")
				if r.Check == subject.check && !strings.Contains(got, subject.want) || r.Check != subject.check && got != "" {
					t.Errorf("a plugin that %s: %s gave %q", name, r.Check, got)
				}
			}
			if report.Passed() != (subject.check == "") {
				t.Errorf("a plugin that %s: passed is %t", name, report.Passed())
			}
		})
	}
	running.Wait()
	for _, check := range checks {
		if !covered[check.name] {
			t.Errorf("no plugin here fails the check %q", check.name)
		}
	}
}
