package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/sdk/hosting/conform"
)

// verdict is the output of "plugin check --json".
type verdict struct {
	Passed bool             `json:"passed"`
	Checks []conform.Result `json:"checks"`
	Block  string           `json:"block,omitempty"`
}

func (c *cli) pluginCheck() *cobra.Command {
	var t trial
	var plan conform.Plan
	var examples, slow []string
	short := "Run the checks on a plugin, and print its block for plugins.hcl"
	cmd := t.bind("check", short, cobra.ExactArgs(0), func(ctx context.Context, subject conform.Subject, _ []string) (err error) {
		plan.Subject, plan.Typed = subject, t.typedSettings
		if plan.Examples, err = plannedCalls("--example", examples); err != nil {
			return err
		}
		if plan.Slow, err = plannedCalls("--slow", slow); err != nil {
			return err
		}
		report := conform.Check(ctx, plan)
		if ctx.Err() != nil {
			return errors.New("the check was interrupted")
		}
		v := verdict{Passed: report.Passed(), Checks: report.Results}
		if v.Passed {
			block, err := t.block(report.Description)
			if err != nil {
				return err
			}
			v.Block = block.String()
		}
		if c.json {
			err = printJSON(v)
		} else {
			v.print()
		}
		if err == nil && !v.Passed {
			err = errors.New("the plugin did not pass")
		}
		return err
	})
	cmd.Flags().StringArrayVar(&examples, "example", nil, "one more `call` that should succeed: a capability, a space, and arguments in JSON")
	cmd.Flags().StringArrayVar(&slow, "slow", nil, "a `call` that never finishes, written as for --example")
	cmd.Flags().BoolVar(&plan.RunActions, "run-actions", false, "run the examples of actions too, once each; they really act")
	cmd.Flags().BoolVar(&plan.Unpaced, "unpaced", false, "ignore the plugin's declared rate, as its upstream is a test server")
	return c.scriptable(cmd)
}

func plannedCalls(flag string, values []string) (calls []conform.Call, err error) {
	for _, value := range values {
		capability, text, _ := strings.Cut(strings.TrimSpace(value), " ")
		if !json.Valid([]byte(text)) {
			return nil, misusef(`%s takes a capability and its arguments in JSON, such as 'greeter {"name":"Ada"}'`, flag)
		}
		calls = append(calls, conform.Call{Capability: capability, Arguments: []byte(text)})
	}
	return calls, nil
}

// print leaves standard output to the block, which can so be appended to a file.
func (v verdict) print() {
	for _, r := range v.Checks {
		switch {
		case r.Skipped:
			fmt.Fprintln(os.Stderr, "skip ", r.Check)
		case len(r.Problems) == 0:
			fmt.Fprintln(os.Stderr, "ok   ", r.Check)
		default:
			fmt.Fprintf(os.Stderr, "FAIL  %s\n      %s\n", r.Check, strings.Join(r.Problems, "\n      "))
		}
		for _, action := range r.NotRun {
			fmt.Fprintf(os.Stderr, "      not run: the examples of the action %s; --run-actions runs each once\n", action)
		}
	}
	if v.Passed {
		fmt.Fprint(os.Stderr, "\nIt passes. To serve it, add this to plugins.hcl:\n\n")
		fmt.Print(v.Block)
	}
}
