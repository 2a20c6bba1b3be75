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

func (c *cli) approval() *cobra.Command {
	return group("approval", "List, approve and deny calls that wait for a person", c.approvalList(), c.approvalApprove(), c.approvalDeny())
}

// listedApproval is an approval as the commands show it.
type listedApproval struct {
	call.Approval
	RequestedAt call.Time `json:"requested_at"`
	Capability  string    `json:"capability"`
	RepeatOf    string    `json:"repeat_of,omitzero"`
	Earlier     string    `json:"earlier,omitzero"`
	pendingCall
}

func (n keyNames) approval(a ledger.Approval) listedApproval {
	return listedApproval{a.Approval, a.RequestedAt(), a.Capability, a.RepeatOf, a.Earlier, n.pendingCall(a.Origin, a.Arguments)}
}

func (a listedApproval) print(w io.Writer) {
	var warning string
	if a.Earlier != a.RepeatOf && a.Earlier != "" {
		warning = "the same action was already sent, as " + a.Earlier
	}
	a.pendingCall.print(w, a.ID+"  "+a.Capability, "asked", cells(a.RequestedAt), "expires", cells(a.ExpiresAt), "repeats", a.RepeatOf, "warning", warning)
}

func (c *cli) approvalList() *cobra.Command {
	return c.scriptable(c.storeCommand("list", "Show each call that waits, with its caller and arguments, oldest first", cobra.NoArgs, func(ctx context.Context, _ *config.Config, s *store.Store, _ []string) error {
		waiting, err := everyPage(ctx, s.WaitingApprovals, func(a ledger.Approval) string { return a.ID })
		if err != nil {
			return err
		}
		names, err := readKeyNames(ctx, s)
		if err != nil {
			return err
		}
		var list []listedApproval
		for _, a := range waiting {
			list = append(list, names.approval(a))
		}
		return printPending(c.json, list, "No call is waiting for approval.")
	}))
}

func (c *cli) approvalApprove() *cobra.Command {
	return c.storeCommand("approve ID", "Let a call run once, when its caller sends it again", cobra.ExactArgs(1), func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		return decide(ctx, s, args[0], call.Approved, "", "Approved. It runs once, when its caller sends it again, if its grants and quota then allow.")
	})
}

func (c *cli) approvalDeny() *cobra.Command {
	var reason string
	cmd := c.storeCommand("deny ID --reason TEXT", "Refuse a call, and tell its caller why", cobra.ExactArgs(1), func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		if strings.TrimSpace(reason) == "" {
			return misusef("give --reason TEXT, which the caller is told")
		}
		return decide(ctx, s, args[0], call.Denied, reason, "Denied. Its caller gets the reason when it sends the call again.")
	})
	cmd.Flags().StringVar(&reason, "reason", "", "one line of `text`, which the caller is told")
	return cmd
}

func decide(ctx context.Context, s *store.Store, id string, decision call.ApprovalStatus, reason, done string) error {
	names, err := readKeyNames(ctx, s)
	if err != nil {
		return err
	}
	switch a, err := s.Decide(ctx, call.Clean(strings.ToLower(id)), decision, reason, atTerminal); {
	case errors.Is(err, ledger.ErrReason):
		return misuse{err}
	case errors.Is(err, ledger.ErrNoApproval):
		return fmt.Errorf(`%w; "caphost approval list" shows those that wait`, err)
	case errors.Is(err, ledger.ErrDecided):
		return fmt.Errorf("%s was already %s by %s, so nothing was changed", a.ID, a.Status, names.describe(a.DecidedBy))
	case err != nil:
		return err
	default:
		names.approval(a).print(os.Stderr)
		fmt.Fprintln(os.Stderr, done)
		return nil
	}
}
