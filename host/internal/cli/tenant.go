package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caphost/caphost/host/internal/console/readable"
	"github.com/caphost/caphost/host/internal/manage"
)

func (c *cli) tenant() *cobra.Command {
	return group("tenant", "Create, change, list and delete tenants outside the file",
		c.tenantPut("create NAME", "Store a new tenant; running hosts have it within 2 s", true),
		c.tenantPut("set NAME", "Change those settings of a stored tenant that are given", false),
		c.tenantList(), c.tenantShow(), c.tenantDelete())
}

func (c *cli) tenantPut(use, short string, create bool) *cobra.Command {
	var cmd *cobra.Command
	cmd = c.manageCommand(use, short, cobra.ExactArgs(1), func(ctx context.Context, m *manage.Manager, args []string) (err error) {
		change, when, flags := manage.Change{}, manage.Condition{Absent: true}, cmd.Flags()
		if !create {
			old, err := m.Tenant(ctx, args[0])
			if err != nil {
				return err
			}
			change.Settings, when = old.Settings, manage.Condition{Match: []string{old.ETag}}
		}
		for name, field := range map[string]*[]string{"allow": &change.Allow, "allow-actions": &change.AllowActions, "group": &change.Groups, "redact": &change.Redact} {
			if flags.Changed(name) {
				*field = given(flags, name)
			}
		}
		for name, field := range map[string]*string{"rate-limit": &change.RateLimit, "quota": &change.Quota, "replay-window": &change.ReplayWindow} {
			if flags.Changed(name) {
				*field = flags.Lookup(name).Value.String()
			}
		}
		if flags.Changed("record-arguments") {
			change.RecordArguments, _ = flags.GetBool("record-arguments") // It is one.
		}
		if flags.Changed("credentials") {
			if change.Credentials, err = readCredentials(flags.Lookup("credentials").Value.String()); err != nil {
				return err
			}
		}
		t, _, err := m.PutTenant(ctx, args[0], change.JSON(), when, atTerminal)
		if err != nil {
			return err
		}
		return c.printTenant(ctx, m, t)
	})
	flags := cmd.Flags()
	grantFlags(flags)
	flags.String("rate-limit", "", "a `rate` such as 50/s, or none")
	flags.String("quota", "", "`units` such as 10000/day or 250000/month, or none")
	flags.String("replay-window", "", "how long a repeated invocation_id gets its result back, a `duration`")
	flags.StringArray("group", nil, "a `group` at the identity provider whose members may sign in; repeat it for more")
	flags.Bool("record-arguments", false, "put its calls' arguments into the call log")
	flags.StringSlice("redact", nil, "a `path` to leave out of recorded arguments; repeat it for more")
	flags.String("credentials", "", "a `file`, or - for standard input, with JSON such as {\"github\": {\"token\": \"…\"}}")
	return c.scriptable(cmd)
}

// readCredentials takes no secret from the command line, where other users would see it.
func readCredentials(path string) (credentials map[string]map[string]string, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, misusef("--credentials must be a file that can be read, or -: %w", errors.Unwrap(err))
		}
		defer func() { _ = file.Close() }()
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), manage.MaxTenantSize))
	if err == nil && json.Unmarshal(text, &credentials) != nil {
		err = misusef(`--credentials must hold at most 64 KiB of JSON, such as {"github": {"token": "…"}}`)
	}
	return credentials, err
}

func (c *cli) printTenant(ctx context.Context, m *manage.Manager, t manage.Tenant) error {
	defer warnOfPatterns(ctx, m, t.Allow, t.AllowActions)
	if c.json {
		return printJSON(t)
	}
	var credentials []string
	for _, provider := range slices.Sorted(maps.Keys(t.CredentialNames)) {
		credentials = append(credentials, provider+" ("+strings.Join(t.CredentialNames[provider], ", ")+")")
	}
	return printList(false, [][2]string{
		{"source", t.Source}, {"allow", strings.Join(t.Allow, " ")}, {"allow_actions", strings.Join(t.AllowActions, " ")}, {"rate_limit", t.RateLimit}, {"quota", t.Quota},
		{"replay_window", t.ReplayWindow}, {"groups", strings.Join(t.Groups, ", ")}, {"record_arguments", fmt.Sprint(t.RecordArguments)},
		{"redact", strings.Join(t.Redact, " ")}, {"credentials", strings.Join(credentials, ", ")},
	}, cells("tenant", t.Name), func(row [2]string) string { return cells(row[0], readable.Text(row[1])) })
}

func (c *cli) tenantList() *cobra.Command {
	return c.scriptable(c.manageCommand("list", "List the file's tenants and the stored ones", cobra.NoArgs, func(ctx context.Context, m *manage.Manager, _ []string) error {
		all, err := m.Tenants(ctx, "", "", math.MaxInt32)
		if err != nil {
			return err
		}
		return printList(c.json, all, "NAME\tSOURCE\tRATE\tQUOTA\tALLOW\tACTIONS", func(t manage.Tenant) string {
			return cells(t.Name, t.Source, t.RateLimit, t.Quota, strings.Join(t.Allow, " "), strings.Join(t.AllowActions, " "))
		})
	}))
}

func (c *cli) tenantShow() *cobra.Command {
	return c.scriptable(c.manageCommand("show NAME", "Show a tenant's settings, and the names of its credentials", cobra.ExactArgs(1), func(ctx context.Context, m *manage.Manager, args []string) error {
		t, err := m.Tenant(ctx, args[0])
		if err != nil {
			return err
		}
		return c.printTenant(ctx, m, t)
	}))
}

func (c *cli) tenantDelete() *cobra.Command {
	return c.manageCommand("delete NAME", "Delete a stored tenant and its credentials, and revoke its keys", cobra.ExactArgs(1), func(ctx context.Context, m *manage.Manager, args []string) error {
		_, err := m.DeleteTenant(ctx, args[0], manage.Condition{}, atTerminal)
		if err == nil {
			fmt.Fprintf(os.Stderr, "Deleted %s. Its usage and its calls stay on record.\n", args[0])
		}
		return err
	})
}
