package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/docs"
	"github.com/caphost/caphost/host/internal/docsite"
)

func (c *cli) docs() *cobra.Command {
	check := command("check [DIR]", "List what is unreadable, unreachable or dangling in DIR, or else in docs.dir", cobra.MaximumNArgs(1), c.checkDocs)
	return group("docs", "Work on the documentation folder", c.scriptable(c.configured(check)))
}

func (c *cli) checkDocs(_ context.Context, args []string) error {
	if len(args) == 0 {
		cfg, err := c.load()
		if err != nil {
			return err
		}
		args = []string{cfg.Docs.Dir}
	} else if args[0] == "" { // An unset variable in a script must not pass as the manual.
		return misusef("DIR is empty")
	}
	report := docsite.Check(args[0], docs.Manual)
	folder := cmp.Or(args[0], "the built-in manual")
	if c.json {
		if err := printJSON(report); err != nil {
			return err
		}
	} else {
		for _, p := range slices.Concat(report.Hidden, report.Problems) {
			fmt.Println(cells(fmt.Sprintf("%s: %s: %s", p.Place(), p.Kind, p.Message)))
		}
		fmt.Printf("Served from %s: tutorials: %d, platforms: %d, operations: %d\n", folder, report.Tutorials, report.Platforms, report.Operations)
	}
	if n := len(report.Problems); n > 0 {
		return fmt.Errorf("problems in %s: %d", folder, n)
	}
	return nil
}
