package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/store"
)

// This file is what the commands that change tenants and keys share.

var atTerminal = access.Actor{Transport: "cli"}

// manageCommand is storeCommand for what package manage does.
func (c *cli) manageCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, *manage.Manager, []string) error) *cobra.Command {
	return c.storeCommand(use, short, args, func(ctx context.Context, cfg *config.Config, s *store.Store, args []string) error {
		return plainly(run(ctx, manager(cfg, s), args))
	})
}

// manager asks the data folder's host what is offered, if one is running.
func manager(cfg *config.Config, s *store.Store) *manage.Manager {
	return &manage.Manager{Store: s, Config: func() *config.Config { return cfg }, Offered: func(ctx context.Context) manage.Offered {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		host, err := control.Client{DataDir: cfg.DataDir}.Status(ctx)
		if err != nil {
			return nil
		}
		offered := manage.Offered{}
		for _, p := range host.Providers {
			for _, o := range p.Offers {
				offered[o.Name] = o.Effect
			}
		}
		return offered
	}}
}

// plainly turns a refusal of package manage into a command's error.
func plainly(err error) error {
	if refusal, ok := errors.AsType[*call.Error](err); ok {
		if err = errors.New(refusal.Message); refusal.Code == call.InvalidArgument {
			return misuse{err}
		}
	}
	return err
}

// warnOfPatterns names those that grant nothing.
func warnOfPatterns(ctx context.Context, m *manage.Manager, allow, allowActions []string) {
	for _, warning := range m.Warnings(ctx, allow, allowActions) {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
}

// given returns a list flag's values without the empty ones, or nil if it was not used.
func given(flags *pflag.FlagSet, name string) []string {
	if !flags.Changed(name) {
		return nil
	}
	return slices.DeleteFunc(append([]string{}, flags.Lookup(name).Value.(pflag.SliceValue).GetSlice()...), func(s string) bool { return s == "" })
}

func grantFlags(flags *pflag.FlagSet) {
	flags.StringSlice("allow", nil, "a `pattern` of queries that it may call, such as 'scholarly_*/*'; repeat it for more")
	flags.StringSlice("allow-actions", nil, "a `pattern` of actions that it may call; repeat it for more")
}
