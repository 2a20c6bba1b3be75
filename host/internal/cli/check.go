package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/config"
)

func (c *cli) check() *cobra.Command {
	return c.scriptable(c.configured(command("check", "Check the configuration and each plugin's settings, and serve nothing", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		cfg, err := config.Draft(c.options)
		inFile, readable := errors.AsType[config.Problems](err)
		if err != nil && !readable {
			return err
		}
		problems, warnings, err := app.Check(ctx, cfg, len(inFile) == 0)
		if err != nil {
			return err
		}
		for _, w := range warnings.Sorted() {
			fmt.Fprintf(os.Stderr, "%s: warning: %s\n", w.Position, w.Message)
		}
		problems = append(inFile, problems...).Sorted()
		name := cmp.Or(cfg.File, "The built-in configuration")
		switch {
		case c.json:
			if err := printJSON(mistakes(problems)); err != nil || len(problems) == 0 {
				return err
			}
			return fmt.Errorf("%s has mistakes", name)
		case len(problems) > 0:
			return problems
		}
		fmt.Printf("%s is valid (plugins: %d, tenants: %d)\n", name, len(cfg.Plugins), len(cfg.Tenants))
		return nil
	})))
}

type mistake struct {
	Source  string `json:"source"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func mistakes(problems config.Problems) []mistake {
	all := make([]mistake, len(problems))
	for i, p := range problems {
		all[i] = mistake{p.Position.Source, p.Position.Line, p.Message}
	}
	return all
}
