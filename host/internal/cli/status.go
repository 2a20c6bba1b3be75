package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/status"
)

func (c *cli) status() *cobra.Command {
	return c.scriptable(c.configured(command("status", "Show a running host's providers, and why one is down", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		host, err := c.runningHost()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		s, err := host.Status(ctx)
		switch {
		case err != nil && ctx.Err() != nil:
			return fmt.Errorf("the host on %s is running, but did not answer in time", host.DataDir)
		case err != nil:
			return err
		case c.json:
			return printJSON(s)
		}
		printHost(s)
		defer printNotes(s.Providers)
		return printList(false, s.Providers, "PROVIDER\tCAPABILITIES\tSTATE\tCIRCUIT\tPID\tRESTARTS\tSINCE\tWHY", func(p status.Provider) string {
			return providerRow(p, s.Sandbox.Enforced)
		})
	})))
}

// providerRow also serves for a released host, which reports no condition and no offers.
// enforced says whether its system has a sandbox.
func providerRow(p status.Provider, enforced bool) string {
	state := cmp.Or(string(p.Condition), string(p.State))
	if p.PID != 0 && enforced && !p.Sandboxed {
		state += " (no sandbox)"
	}
	names := strings.Join(p.Capabilities, ",")
	if len(p.Offers) > 3 && p.Offers[len(p.Offers)-1].Origin != "" {
		names = fmt.Sprintf("%d tools", len(p.Capabilities))
	}
	since, why := p.Incident.Since, p.Problem
	if why == "" && p.Recovery != "" {
		since, why = p.Incident.RecoveredAt, "it has recovered: "+p.Recovery
	}
	return cells(p.Name, names, state, p.Admission.Circuit, strings.TrimLeft(fmt.Sprint(p.PID), "0"), p.Restarts, since, why)
}

// printNotes prints what has no place in the table.
func printNotes(providers []status.Provider) {
	gap := "\n"
	for _, p := range providers {
		if len(p.Skipped) > 0 {
			fmt.Printf("%s%s: %d skipped; \"caphost tools %[2]s\" says why\n", gap, p.Name, len(p.Skipped))
			gap = ""
		}
		for _, group := range p.TenantGroups() {
			t, who := group[0], "tenant "+group[0].Name
			if len(group) > 1 {
				who = "each of the tenants " + t.Name
				for _, other := range group[1:] {
					who += ", " + other.Name
				}
			}
			fmt.Printf("%s%s, for %s: %s\n", gap, p.Name, who, cells(cmp.Or(t.Problem, fmt.Sprint("running, pid ", t.PID))))
			gap = ""
		}
	}
}

// runningHost finds the host even if its file now has mistakes, which is just
// when an operator asks.
func (c *cli) runningHost() (control.Client, error) {
	cfg, err := config.Draft(c.options)
	if cfg == nil {
		return control.Client{}, err
	}
	return control.Client{DataDir: cfg.DataDir}, nil
}

func printHost(s status.Host) {
	fmt.Printf("caphost %s at %s, pid %d, up %s, %d calls in flight\n", s.Version, s.URL, s.PID, time.Since(time.Time(s.StartedAt)).Round(time.Second), s.InFlight)
	fmt.Println("console:", cmp.Or(s.AdminURL, "off"))
	fmt.Println("config: ", cmp.Or(s.Config.File, "built in"))
	if s.Config.Problem != "" {
		fmt.Println("         the latest reload was refused:", strings.ReplaceAll("\n"+s.Config.Problem, "\n", "\n         "))
	}
	if len(s.Config.NeedsRestart) > 0 {
		fmt.Println("         these changes need a restart:", strings.Join(s.Config.NeedsRestart, ", "))
	}
	ledger := fmt.Sprintf("%s, hosts: %d", s.Ledger.Store, s.Ledger.Hosts)
	if s.Ledger.Unavailable {
		ledger = s.Ledger.Store + ", unavailable, so calls are refused; the host's log says why"
	}
	if s.Ledger.OlderHosts > 0 && !s.Ledger.Unavailable {
		ledger += fmt.Sprintf("; actions and approvals are off until those of an earlier release (%d) have stopped, and so are subjects, recorded arguments, new narrower keys and changes to stored tenants", s.Ledger.OlderHosts)
	}
	fmt.Println("ledger: ", ledger)
	if p := s.Pending; p.Approvals+p.Unresolved > 0 {
		fmt.Printf("pending: approvals waiting %d, unknown actions %d; see \"caphost approval list\" and \"caphost execution list\"\n", p.Approvals, p.Unresolved)
	}
	b := s.Events.Backlog
	fmt.Printf("events:  %s; waiting for NATS %d, for usage %d, for the call log %d\n", cmp.Or(s.Events.Problem, "NATS is reachable"), b.Unsent, b.Usage, b.Audit)
	if since := s.Events.UsageBehindSince; !since.IsZero() {
		fmt.Println("         usage is behind, since", cells(since))
	}
	if since := s.Events.CallLogBehindSince; !since.IsZero() {
		fmt.Println("         the call log is behind, since", cells(since))
	}
	for _, task := range s.Upkeep {
		if task.Problem != "" {
			fmt.Printf("failing: %s, since %s: %s: %s\n", task.Task, cells(task.Since), task.Effect, cells(task.Problem))
		}
	}
	fmt.Printf("sandbox: %s\n\n", s.Sandbox)
}
