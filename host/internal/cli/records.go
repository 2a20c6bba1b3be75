package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/usage"
)

// period is the flags --since and --until.
type period struct{ since, until string }

func (p *period) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.since, "since", "", "from this date or RFC 3339 `time`")
	cmd.Flags().StringVar(&p.until, "until", "", "through this date, or up to this `time`")
}

func (p *period) read(into *call.Filter, cfg *config.Config) (err error) {
	if into.Since, err = call.ParseBound(p.since, cfg.Usage.Timezone, false); err != nil {
		return misusef("--since %w", err)
	}
	if into.Until, err = call.ParseBound(p.until, cfg.Usage.Timezone, true); err != nil {
		return misusef("--until %w", err)
	}
	return nil
}

// warnOfTenant says why a list will be empty, if its --tenant is misspelt.
func warnOfTenant(ctx context.Context, cfg *config.Config, s *store.Store, name string) {
	if refusal, ok := errors.AsType[*call.Error](manager(cfg, s).CheckFilter(ctx, name)); ok && refusal.Code == call.NotFound {
		fmt.Fprintln(os.Stderr, "warning:", refusal.Message)
	}
}

// warnOfEmpty names each filter that was given no value, as by a script's unset
// variable. Scripts may rely on such a filter matching everything, so it is not refused.
func warnOfEmpty(cmd *cobra.Command, _ []string) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.String() == "" {
			fmt.Fprintf(os.Stderr, "warning: --%s is empty, so it is ignored\n", f.Name)
		}
	})
}

func (c *cli) calls() *cobra.Command {
	var f call.Filter
	var days period
	cmd := c.storeCommand("calls", "Show the call log, newest first", cobra.NoArgs, func(ctx context.Context, cfg *config.Config, s *store.Store, _ []string) error {
		if err := days.read(&f, cfg); err != nil {
			return err
		}
		if f.Limit < 1 {
			return misusef("--limit must be above zero")
		}
		if f.Status != "" && !audit.ValidStatus(f.Status) {
			return misusef("--status must be %s", audit.Statuses)
		}
		warnOfTenant(ctx, cfg, s, f.Tenant)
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
	cmd.PreRun = warnOfEmpty
	flags := cmd.Flags()
	flags.StringVar(&f.Tenant, "tenant", "", "only this tenant's")
	flags.StringVar(&f.Capability, "capability", "", "only this capability's")
	flags.StringVar(&f.Provider, "provider", "", "only this provider's")
	flags.StringVar(&f.Status, "status", "", audit.Statuses)
	days.bind(cmd)
	flags.IntVar(&f.Limit, "limit", 50, "at most so many")
	return c.scriptable(cmd)
}

func (c *cli) usage() *cobra.Command {
	var f usage.Filter
	var month, by string
	var asCSV bool
	cmd := c.storeCommand("usage", "Show usage by tenant, day, capability and provider", cobra.NoArgs, func(ctx context.Context, cfg *config.Config, s *store.Store, _ []string) error {
		if month != "" {
			first, err := time.Parse("2006-1", month)
			if err != nil {
				return misusef("--month must be a year and a month, such as 2026-10")
			}
			f.FirstDay, f.LastDay = first.Format(time.DateOnly), first.AddDate(0, 1, -1).Format(time.DateOnly)
		}
		if f.GroupBy = usage.Grouping(strings.ToLower(by)); by != "" && f.GroupBy != usage.ByKey && f.GroupBy != usage.BySubject {
			return misusef("--group-by must be key or subject")
		}
		warnOfTenant(ctx, cfg, s, f.Tenant)
		rows, err := s.Usage(ctx, f)
		if err != nil {
			return err
		}
		if backlog, err := s.Backlog(ctx); err == nil && backlog.Usage > 0 {
			fmt.Fprintf(os.Stderr, "Up to %d executions are not counted yet. Ask again in a moment; if the number stays, check that a host and its usage consumer are running.\n", backlog.Usage)
		}
		if asCSV {
			return usage.WriteCSV(os.Stdout, rows, f.GroupBy)
		}
		if !c.json && len(rows) > 1 {
			total := usage.Row{Key: usage.Key{Tenant: "(total)"}}
			for _, r := range rows {
				total.Add(r.Totals)
			}
			rows = append(rows, total)
		}
		header := "TENANT\tDAY\tCAPABILITY\tPROVIDER\tCALLS\tSUCCEEDED\tFAILED\tUNKNOWN\tUNITS"
		header += map[usage.Grouping]string{usage.ByKey: "\tKEY", usage.BySubject: "\tSUBJECT\tISSUER"}[f.GroupBy]
		return printList(c.json, rows, header, func(r usage.Row) string {
			line := cells(r.Tenant, r.Day, r.Capability, r.Provider, r.Calls, r.Succeeded, r.Failed, r.Unknown, r.Units)
			return line + map[usage.Grouping]string{usage.ByKey: "\t" + cells(r.KeyID), usage.BySubject: "\t" + cells(r.Sub, r.Issuer)}[f.GroupBy]
		})
	})
	cmd.PreRun = warnOfEmpty
	cmd.Flags().StringVar(&f.Tenant, "tenant", "", "only this tenant's")
	cmd.Flags().StringVar(&month, "month", "", "only this month's, as `YYYY-MM`")
	cmd.Flags().StringVar(&by, "group-by", "", "split each row by `key` or subject")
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
	var f call.Filter
	var days period
	var export *cobra.Command
	export = c.storeCommand("export", "Write entries with their hashes as JSON Lines, oldest first", cobra.NoArgs, func(ctx context.Context, cfg *config.Config, s *store.Store, _ []string) error {
		if err := days.read(&f, cfg); err != nil {
			return err
		}
		if export.Flags().Changed("tenant") {
			if err := manager(cfg, s).CheckFilter(ctx, f.Tenant); err != nil {
				return plainly(err)
			}
		}
		out := bufio.NewWriter(os.Stdout)
		lines := json.NewEncoder(out)
		lines.SetEscapeHTML(false) // Recorded arguments stay the bytes that were hashed.
		return errors.Join(audit.Export(ctx, s, f, func(l audit.Exported) error { return lines.Encode(l) }), out.Flush())
	})
	export.Flags().StringVar(&f.Tenant, "tenant", "", "only this tenant's")
	days.bind(export)
	return group("audit", "Verify or export the hash-chained call log", c.scriptable(verify), export)
}

func (c *cli) backup() *cobra.Command {
	return c.configured(command("backup FILE", "Copy the embedded ledger to a new file, even while serving", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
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
