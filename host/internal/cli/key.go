package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/store"
)

func (c *cli) key() *cobra.Command {
	return group("key", "Create, list and revoke keys", c.keyCreate(), c.keyList(), c.keyRevoke())
}

func (c *cli) keyCreate() *cobra.Command {
	var wanted manage.KeyRequest
	var admin bool
	var cmd *cobra.Command
	cmd = c.manageCommand("create (--tenant NAME | --admin)", "Make a key, and print it this once", cobra.NoArgs, func(ctx context.Context, m *manage.Manager, _ []string) error {
		switch {
		case admin == (wanted.Tenant != ""):
			return misusef("give either --tenant NAME or --admin")
		case wanted.Role != "" && !admin:
			return misusef("--role goes with --admin, and is viewer, approver or admin")
		case admin:
			wanted.Role = cmp.Or(wanted.Role, access.Admin)
		}
		wanted.Allow, wanted.AllowActions = given(cmd.Flags(), "allow"), given(cmd.Flags(), "allow-actions")
		key, secret, err := m.CreateKey(ctx, wanted, atTerminal)
		if refusal, ok := errors.AsType[*call.Error](err); ok && refusal.Code == call.NotFound {
			return fmt.Errorf(`the configuration has no tenant %q, and none is stored; add its block, or run "caphost tenant create"`, wanted.Tenant)
		} else if err != nil {
			return err
		}
		warnOfPatterns(ctx, m, key.Allow, key.AllowActions)
		if c.json {
			return printJSON(struct {
				access.Key
				Secret string `json:"key"`
			}{key, secret})
		}
		fmt.Fprintf(os.Stderr, "Created %s. Only its hash is stored, so keep it now:\n", key.ID)
		_, err = fmt.Println(secret)
		return err
	})
	cmd.Flags().StringVar(&wanted.Tenant, "tenant", "", "the `name` of the tenant that it calls as")
	cmd.Flags().BoolVar(&admin, "admin", false, "make a key for the console, the admin API and metrics, which calls nothing")
	cmd.Flags().StringVar((*string)(&wanted.Role), "role", "", "an admin key's `role`: viewer, approver, or admin if left out")
	cmd.Flags().StringVar(&wanted.Name, "name", "", "a `label` to know it by")
	cmd.Flags().StringVar(&wanted.Expires, "expires", "", "its lifetime, a `duration` such as 12h or 90d")
	grantFlags(cmd.Flags())
	return c.scriptable(cmd)
}

func (c *cli) keyList() *cobra.Command {
	return c.scriptable(c.storeCommand("list", "List keys, newest first", cobra.NoArgs, func(ctx context.Context, cfg *config.Config, s *store.Store, _ []string) error {
		keys, err := s.Keys(ctx)
		if err != nil {
			return err
		}
		hasTenant := manager(cfg, s).HasTenant(ctx)
		return printList(c.json, keys, "ID\tTENANT\tSTATE\tCREATED\tEXPIRES\tNAME", func(k access.Key) string {
			if k.Admin {
				k.Tenant = "(" + string(k.Role) + ")"
			}
			if k.Narrowed() {
				k.Name += " (queries: " + cmp.Or(strings.Join(k.Allow, " "), "none") + "; actions: " + cmp.Or(strings.Join(k.AllowActions, " "), "none") + ")"
			}
			return cells(k.ID, k.Tenant, k.StateAmong(hasTenant, time.Now()), k.CreatedAt, k.ExpiresAt, k.Name)
		})
	}))
}

func (c *cli) keyRevoke() *cobra.Command {
	return c.manageCommand("revoke ID", "Revoke a key; running hosts refuse it within 2 s", cobra.ExactArgs(1), func(ctx context.Context, m *manage.Manager, args []string) error {
		_, err := m.RevokeKey(ctx, args[0], atTerminal)
		if err == nil {
			fmt.Fprintln(os.Stderr, "Revoked", args[0])
		}
		return err
	})
}
