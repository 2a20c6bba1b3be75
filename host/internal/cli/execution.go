package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
)

func (c *cli) execution() *cobra.Command {
	return group("execution", "List and resolve actions whose outcome is unknown", c.executionList(), c.executionResolve())
}

// listedAction is an unknown action as the commands show it.
type listedAction struct {
	call.Execution
	Message string `json:"message,omitzero"`
	pendingCall
}

func (a listedAction) print(w io.Writer) {
	a.pendingCall.print(w, a.ID+"  "+a.Capability,
		"started", cells(a.StartedAt), "provider", a.Provider, "ids", a.RequestID+", invocation_id "+a.InvocationID, "why", a.Message)
}

func (c *cli) executionList() *cobra.Command {
	return c.scriptable(c.storeCommand("list", "Show each unknown action that nobody has resolved, oldest first", cobra.NoArgs, func(ctx context.Context, _ *config.Config, s *store.Store, _ []string) error {
		unresolved, err := everyPage(ctx, s.Unresolved, func(u ledger.Unresolved) string { return u.Execution.ID })
		if err != nil {
			return err
		}
		names, err := readKeyNames(ctx, s)
		if err != nil {
			return err
		}
		var list []listedAction
		for _, u := range unresolved {
			list = append(list, listedAction{u.Execution, u.Why(), names.pendingCall(u.Origin, u.Arguments)})
		}
		return printPending(c.json, list, "No unknown action is waiting to be resolved.")
	}))
}

var findings = map[call.Finding]string{call.Ran: "it ran", call.NotRun: "it did not run"}

func (c *cli) executionResolve() *cobra.Command {
	var ran, notRun bool
	cmd := c.storeCommand("resolve ID (--ran | --not-run)", "Record what you found in the upstream, which cannot be undone", cobra.ExactArgs(1), func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		if ran == notRun {
			return misusef("give either --ran or --not-run")
		}
		finding, effect := call.Ran, "It counts as a success from now."
		if notRun {
			finding, effect = call.NotRun, "Its caller can send it again, with a new invocation_id."
		}
		switch e, err := s.Resolve(ctx, call.Clean(strings.ToLower(args[0])), finding, atTerminal); {
		case errors.Is(err, ledger.ErrNotFound):
			return errors.New(`no action has that id; "caphost execution list" shows the ids, which begin with exe_`)
		case errors.Is(err, ledger.ErrNotUnknown):
			return fmt.Errorf("the status of %s is %s; %w", e.ID, e.Status, err)
		case errors.Is(err, ledger.ErrResolved):
			return fmt.Errorf("%s was already resolved at %s: %s; nothing was changed", e.ID, cells(e.Resolution.ResolvedAt), findings[e.Resolution.Outcome])
		case err != nil:
			return err
		default:
			fmt.Fprintf(os.Stderr, "Resolved %s (%s): %s. %s\n", e.ID, e.Capability, findings[finding], effect)
			return nil
		}
	})
	cmd.Flags().BoolVar(&ran, "ran", false, "the action happened")
	cmd.Flags().BoolVar(&notRun, "not-run", false, "the action did not happen and is no longer on its way, so it may be sent again")
	return cmd
}
