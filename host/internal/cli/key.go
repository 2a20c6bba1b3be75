package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/store"
)

var atTerminal = access.Actor{Transport: "cli"}

func (c *cli) key() *cobra.Command {
	return group("key", "Create, list and revoke keys", c.keyCreate(), c.keyList(), c.keyRevoke())
}

func (c *cli) keyCreate() *cobra.Command {
	var tenant, name, expires, role string
	var admin bool
	cmd := c.storeCommand("create (--tenant NAME | --admin)", "Make a key, and print it this once", cobra.NoArgs, func(ctx context.Context, cfg *config.Config, s *store.Store, _ []string) error {
		lifetime, ok := config.ParseDuration(expires)
		switch {
		case expires != "" && (!ok || lifetime == 0):
			return misusef("--expires must be a duration such as 12h or 90d")
		case admin == (tenant != ""):
			return misusef("give either --tenant NAME or --admin")
		case role != "" && (!admin || !slices.Contains(access.Roles, access.Role(strings.ToLower(role)))):
			return misusef("--role goes with --admin, and is viewer, approver or admin")
		case !admin && !slices.ContainsFunc(cfg.Tenants, func(t config.Tenant) bool { return t.Name == tenant }):
			return fmt.Errorf("the configuration has no tenant %q; add its block first", tenant)
		}
		key, secret, err := access.NewKey(tenant, name, lifetime)
		if err != nil {
			return misuse{err}
		}
		key.Role = cmp.Or(access.Role(strings.ToLower(role)), key.Role)
		if err := s.AddKey(ctx, key, atTerminal); err != nil {
			return err
		}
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
	cmd.Flags().StringVar(&tenant, "tenant", "", "the `name` of the tenant that it calls as")
	cmd.Flags().BoolVar(&admin, "admin", false, "make a key for the console and metrics, which calls nothing")
	cmd.Flags().StringVar(&role, "role", "", "an admin key's `role`: viewer, approver, or admin if left out")
	cmd.Flags().StringVar(&name, "name", "", "a `label` to know it by")
	cmd.Flags().StringVar(&expires, "expires", "", "its lifetime, a `duration` such as 12h or 90d")
	return c.scriptable(cmd)
}

func (c *cli) keyList() *cobra.Command {
	return c.scriptable(c.storeCommand("list", "List keys, newest first", cobra.NoArgs, func(ctx context.Context, _ *config.Config, s *store.Store, _ []string) error {
		keys, err := s.Keys(ctx)
		if err != nil {
			return err
		}
		return printList(c.json, keys, "ID\tTENANT\tSTATE\tCREATED\tEXPIRES\tNAME", func(k access.Key) string {
			if k.Admin {
				k.Tenant = "(" + string(k.Role) + ")"
			}
			return cells(k.ID, k.Tenant, k.State(time.Now()), k.CreatedAt, k.ExpiresAt, k.Name)
		})
	}))
}

func (c *cli) keyRevoke() *cobra.Command {
	return c.storeCommand("revoke ID", "End a key; running hosts refuse it within 2 s", cobra.ExactArgs(1), func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		// What was given is not repeated: it may be the secret itself.
		err := s.RevokeKey(ctx, strings.ToLower(args[0]), atTerminal)
		if errors.Is(err, access.ErrNoKey) {
			return errors.New(`no key has that id; "caphost key list" shows the ids, which begin with key_`)
		}
		if err == nil {
			fmt.Fprintln(os.Stderr, "Revoked", args[0])
		}
		return err
	})
}
