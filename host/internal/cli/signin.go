package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/store"
)

const whoUsage = "only those of this `person`: an email address or name as listed, a subject, or a key's id"

func (c *cli) signIn() *cobra.Command {
	return group("sign-in", "List and revoke sign-ins made through OAuth or the identity provider", c.signInList(), c.signInRevoke())
}

func (c *cli) signInList() *cobra.Command {
	var filter store.SignInFilter
	cmd := c.storeCommand("list", "List the active sign-ins, newest first", cobra.NoArgs, func(ctx context.Context, _ *config.Config, s *store.Store, _ []string) error {
		all, err := s.SignIns().List(ctx, filter)
		if err != nil {
			return err
		}
		return printList(c.json, all, "ID\tTENANT\tWHO\tCREATED\tREFRESHED\tEXPIRES\tSENT TO\tCLIENT", func(in *oauth.SignIn) string {
			return cells(in.ID, cmp.Or(in.Tenant, "(console)"), cmp.Or(in.KeyID, in.Person), in.CreatedAt, in.RefreshedAt, in.ExpiresAt, in.Destination(), in.ClientName)
		})
	})
	cmd.PreRun = warnOfEmpty
	cmd.Flags().StringVar(&filter.Tenant, "tenant", "", "only those to the tenant with this `name`")
	cmd.Flags().StringVar(&filter.Who, "who", "", whoUsage)
	return c.scriptable(cmd)
}

func (c *cli) signInRevoke() *cobra.Command {
	var who string
	cmd := c.storeCommand("revoke (ID | --who PERSON)", "Revoke sign-ins; running hosts refuse their tokens within 2 s", cobra.MaximumNArgs(1), func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		if who = strings.TrimSpace(who); (who == "") == (len(args) == 0) {
			return misusef("give either an ID or --who PERSON")
		}
		var ids []string
		if who == "" {
			ids = []string{call.Clean(strings.ToLower(args[0]))}
		} else {
			all, err := s.SignIns().List(ctx, store.SignInFilter{Who: who, Unused: true})
			if err != nil {
				return err
			}
			for _, in := range all {
				ids = append(ids, in.ID)
			}
		}
		// What was given is not repeated: it may be a token.
		none := errors.New(`no sign-in matches; "caphost sign-in list" shows who has one, and the ids, which begin with sin_`)
		if len(ids) == 0 {
			return none
		}
		for _, id := range ids {
			if err := s.SignIns().Revoke(ctx, id, atTerminal); errors.Is(err, oauth.ErrNoSignIn) {
				return none
			} else if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "Revoked", id)
		}
		return nil
	})
	cmd.Flags().StringVar(&who, "who", "", whoUsage)
	return cmd
}
