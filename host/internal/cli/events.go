package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/ledger"
)

func (c *cli) events() *cobra.Command {
	return c.scriptable(c.configured(command("events", "Follow a running host's events until interrupted", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		host, err := c.runningHost()
		if err != nil {
			return err
		}
		tail, err := host.Events(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = tail.Close() }()
		fmt.Fprintln(os.Stderr, "Waiting for events.")
		for lines := bufio.NewScanner(tail); lines.Scan(); {
			var e ledger.Event
			if c.json {
				fmt.Println(lines.Text())
			} else if json.Unmarshal(lines.Bytes(), &e) == nil {
				d := e.Data
				kind := strings.TrimPrefix(e.Type, "caphost.")
				if d.Quota != nil {
					kind += fmt.Sprintf(" (%d%%)", d.Quota.Percent)
				}
				fmt.Println(strings.ReplaceAll(cells(e.Time, kind, d.Tenant, d.RequestID, d.Capability, d.Provider, d.ErrorCode), "\t", "  "))
			}
		}
		if ctx.Err() == nil {
			return errors.New("the host stopped, lost NATS, or sent events faster than they were read")
		}
		return nil
	})))
}

func (c *cli) consume() *cobra.Command {
	consumer := func(name ledger.Consumer, short string) *cobra.Command {
		return c.configured(command(string(name), short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
			cfg, err := config.LoadForConsumer(c.options)
			if err != nil {
				return err
			}
			s, err := app.OpenStore(ctx, cfg, false)
			if err != nil {
				return err
			}
			defer func() { _ = s.Close() }()
			return app.Consume(ctx, cfg, s, name, app.NewLogger(cfg, os.Stderr))
		}))
	}
	return group("consume", "Run a consumer as a process of its own",
		consumer(ledger.UsageConsumer, "Keep the totals of usage"), consumer(ledger.AuditConsumer, "Keep the call log"))
}
