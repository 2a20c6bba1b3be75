package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/app"
)

func (c *cli) migrate() *cobra.Command {
	return c.configured(command("migrate", "Move the embedded ledger to the PostgreSQL database in ledger.url", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		cfg, err := c.load()
		if err != nil {
			return err
		}
		err = app.Migrate(ctx, cfg, func(table string, copied, total int64) {
			fmt.Fprintf(os.Stderr, "%s: %d of %d rows\n", table, copied, total)
		})
		switch {
		case err == nil:
			fmt.Println("The ledger is in PostgreSQL. Start hosts with this ledger.url; the embedded ledger is no longer used.")
		case ctx.Err() != nil:
			err = errors.New("interrupted; run caphost migrate again to go on")
		}
		return err
	}))
}
