package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/usage"
)

func (c *cli) calls() *cobra.Command {
	var f call.Filter
	var since, until string
	cmd := c.storeCommand("calls", "Show the call log, newest first", cobra.NoArgs, func(ctx context.Context, cfg *config.Config, s *store.Store, _ []string) (err error) {
		if f.Since, err = call.ParseBound(since, cfg.Usage.Timezone, false); err != nil {
			return misusef("--since %w", err)
		}
		if f.Until, err = call.ParseBound(until, cfg.Usage.Timezone, true); err != nil {
			return misusef("--until %w", err)
		}
		if f.Limit < 1 {
			return misusef("--limit must be above zero")
		}
		if f.Status != "" && !audit.ValidStatus(f.Status) {
			return misusef("--status must be %s", audit.Statuses)
		}
		entries, err := s.Calls(ctx, f)
		if err != nil {
			return err
		}
		return printList(c.json, entries, "TIME\tREQUEST\tTENANT\tVIA\tCAPABILITY\tPROVIDER\tOUTCOME\tMS\tUNITS", func(e audit.Entry) string {
			if e.Count > 1 {
				e.Outcome += fmt.Sprintf(" (%d calls)", e.Count)
			} else if e.Cached {
				e.Outcome += " (cached)"
			}
			return cells(e.Time, e.RequestID, e.Tenant, e.Transport, e.Capability, e.Provider, e.Outcome, e.DurationMS, e.Units)
		})
	})
	flags := cmd.Flags()
	flags.StringVar(&f.Tenant, "tenant", "", "only this tenant's")
	flags.StringVar(&f.Capability, "capability", "", "only this capability's")
	flags.StringVar(&f.Provider, "provider", "", "only this provider's")
	flags.StringVar(&f.Status, "status", "", audit.Statuses)
	flags.StringVar(&since, "since", "", "from this date or RFC 3339 `time`")
	flags.StringVar(&until, "until", "", "through this date, or up to this `time`")
	flags.IntVar(&f.Limit, "limit", 50, "at most so many")
	return c.scriptable(cmd)
}

func (c *cli) usage() *cobra.Command {
	var f usage.Filter
	var month string
	var asCSV bool
	cmd := c.storeCommand("usage", "Show usage by tenant, day, capability and provider", cobra.NoArgs, func(ctx context.Context, _ *config.Config, s *store.Store, _ []string) error {
		if month != "" {
			first, err := time.Parse("2006-1", month)
			if err != nil {
				return misusef("--month must be a year and a month, such as 2026-10")
			}
			f.FirstDay, f.LastDay = first.Format(time.DateOnly), first.AddDate(0, 1, -1).Format(time.DateOnly)
		}
		rows, err := s.Usage(ctx, f)
		if err != nil {
			return err
		}
		if backlog, err := s.Backlog(ctx); err == nil && backlog.Usage > 0 {
			fmt.Fprintf(os.Stderr, "Up to %d executions are not counted yet; they are once a host and its usage consumer run.\n", backlog.Usage)
		}
		if asCSV {
			return usage.WriteCSV(os.Stdout, rows)
		}
		if !c.json && len(rows) > 1 {
			total := usage.Row{Key: usage.Key{Tenant: "(total)"}}
			for _, r := range rows {
				total.Add(r.Totals)
			}
			rows = append(rows, total)
		}
		return printList(c.json, rows, "TENANT\tDAY\tCAPABILITY\tPROVIDER\tCALLS\tSUCCEEDED\tFAILED\tUNKNOWN\tUNITS", func(r usage.Row) string {
			return cells(r.Tenant, r.Day, r.Capability, r.Provider, r.Calls, r.Succeeded, r.Failed, r.Unknown, r.Units)
		})
	})
	cmd.Flags().StringVar(&f.Tenant, "tenant", "", "only this tenant's")
	cmd.Flags().StringVar(&month, "month", "", "only this month's, as `YYYY-MM`")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "write CSV")
	c.scriptable(cmd).MarkFlagsMutuallyExclusive("csv", "json")
	return cmd
}

func (c *cli) audit() *cobra.Command {
	verify := c.storeCommand("verify", "Check that no entry was edited or removed", cobra.NoArgs, func(ctx context.Context, _ *config.Config, s *store.Store, _ []string) error {
		ends, err := audit.Verify(ctx, s)
		switch {
		case err != nil:
			return fmt.Errorf("the call log does not verify: %w", err)
		case c.json:
			return printJSON(ends)
		}
		fmt.Printf("The chain is whole: %d entries, after %d that retention removed. Its head is %x.\n", ends.Head.Seq-ends.Anchor.Seq, ends.Anchor.Seq, ends.Head.Hash)
		return nil
	})
	export := c.storeCommand("export", "Write every entry with its hash as JSON Lines, oldest first", cobra.NoArgs, func(ctx context.Context, _ *config.Config, s *store.Store, _ []string) error {
		out := bufio.NewWriter(os.Stdout)
		lines := json.NewEncoder(out)
		_, err := s.Chain(ctx, func(l audit.Link) error { return lines.Encode(l) })
		return errors.Join(err, out.Flush())
	})
	return group("audit", "Verify or export the hash-chained call log", c.scriptable(verify), export)
}

func (c *cli) backup() *cobra.Command {
	return c.configured(command("backup FILE", "Copy the embedded store to a new file, even while serving", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		cfg, err := config.LoadForStore(c.options)
		if err == nil {
			err = app.Backup(ctx, cfg, args[0])
		}
		if err == nil {
			fmt.Fprintf(os.Stderr, "Wrote %s. To restore it, put it in an empty data folder as caphost.db.\n", args[0])
		}
		return err
	}))
}
