package conform

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting"
)

// acting serves the action "pay" and the query "post". Each writes the word of every call that is an action in a file.
func acting(file string) {
	record := func(ctx context.Context, in word) (word, error) {
		f, err := os.OpenFile(file, os.O_APPEND|os.O_WRONLY, 0)
		if err != nil {
			return in, err
		}
		defer f.Close()
		if sdk.Call(ctx).Action {
			if _, err := f.WriteString(in.Word + " "); err != nil {
				return in, err
			}
		}
		return echo(ctx, in)
	}
	serve(echo, sdk.Action("pay", "Pays.", record, word{"one"}, word{"two"}), sdk.Capability("post", "Posts.", record, word{"letter"}))
}

func TestAnActionRunsOnlyWhenAskedAndThenOnce(t *testing.T) {
	pay := func(arguments string) []Call { return []Call{{Capability: "pay", Arguments: []byte(arguments)}} }
	marked := func(name string) Subject { return Subject{Actions: []string{name}} }
	for name, c := range map[string]struct {
		plan                 Plan
		ran, notRun, problem string
	}{
		"unasked":          {notRun: "pay"},
		"asked":            {plan: Plan{RunActions: true}, ran: "one two"},
		"an example":       {plan: Plan{Examples: pay(`{"word":"three"}`)}, ran: "three", notRun: "pay"},
		"listed twice":     {plan: Plan{Examples: pay(`{ "word": "one" }`), RunActions: true}, ran: "one two"},
		"slow":             {plan: Plan{Slow: slices.Repeat(pay(`{"word":"slow"}`), 2)}, ran: "slow", notRun: "pay"},
		"marked":           {plan: Plan{Subject: marked("po*")}, notRun: "pay post"},
		"marked and asked": {plan: Plan{Subject: marked("post"), RunActions: true}, ran: "letter one two"},
		"marked wrongly":   {plan: Plan{Subject: marked("pots"), RunActions: true}, problem: `"pots" is marked as an action`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "calls")
			if err := os.WriteFile(file, nil, 0o600); err != nil {
				t.Fatal(err)
			}
			c.plan.Spec = hosting.Spec{Command: []string{os.Args[0], "acting", file}}
			var notRun, problems []string
			for _, r := range Check(t.Context(), c.plan).Results {
				notRun, problems = append(notRun, r.NotRun...), append(problems, r.Problems...)
			}
			calls, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			sorted := func(words []string) string { return strings.Join(slices.Sorted(slices.Values(words)), " ") }
			if ran := sorted(strings.Fields(string(calls))); ran != c.ran || sorted(notRun) != c.notRun {
				t.Errorf("it ran %q, and says that it did not run %q", ran, notRun)
			}
			if got := sorted(problems); !strings.Contains(got, c.problem) || c.problem == "" && got != "" {
				t.Errorf("it found %q", got)
			}
		})
	}
}
