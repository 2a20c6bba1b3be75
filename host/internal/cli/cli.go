// Package cli is the commands of the caphost binary. Results go to standard
// output and all else to standard error.
//
// Start at Main. Most other files are one command, or one group of them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/sdk"
)

// cli is what the commands share: the common flags.
type cli struct {
	options config.Options
	json    bool
}

// Main runs the command in os.Args. It returns 0, 1 for a failure, or 2 for wrong usage.
func Main(bundled ...sdk.Plugin) int {
	c := &cli{options: config.Options{Environ: os.Environ()}}
	for _, p := range bundled {
		if len(os.Args) == 3 && os.Args[1] == app.BundledWord && os.Args[2] == p.Name() {
			sdk.Serve(p)
		}
		c.options.Bundled = append(c.options.Bundled, p.Name())
	}
	root := group("caphost", "Serve capabilities over HTTP and MCP, each call run once and recorded",
		initConfig(),
		importServers(),
		c.serve(),
		c.check(),
		c.tools(),
		c.status(),
		c.tenant(),
		c.key(),
		c.signIn(),
		c.call(),
		c.calls(),
		c.approval(),
		c.execution(),
		c.usage(),
		c.events(),
		c.audit(),
		c.consume(),
		c.backup(),
		c.docs(),
		c.plugin(),
		c.migrate(),
		c.version(),
	)
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, version()
	// Cobra's own group answers a shell that it does not know with help, and exit 0.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = noSuchCommand

	// The first signal asks a command to finish. A second one ends it.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if problems, ok := errors.AsType[config.Problems](err); ok {
		fmt.Fprintln(os.Stderr, problems) // Each line begins with its place, for editors.
		return 1
	}
	fmt.Fprintln(os.Stderr, "caphost:", err)
	if _, failed := errors.AsType[failure](err); failed {
		return 1
	}
	fmt.Fprintf(os.Stderr, "Run %q for usage.\n", cmd.CommandPath()+" --help")
	return 2
}

// failure is an error from a command that was used rightly.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// misuse is an error in how a command was used.
type misuse struct{ error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

// command makes a command whose errors are failures, unless they are a misuse.
func command(use, short string, args cobra.PositionalArgs, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		err := run(cmd.Context(), args)
		if _, wrong := errors.AsType[misuse](err); err == nil || wrong {
			return err
		}
		return failure{err}
	}}
}

// group makes a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2, RunE: noSuchCommand}
	cmd.AddCommand(commands...)
	return cmd
}

func noSuchCommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		fmt.Fprintln(os.Stderr, group.UsageString())
		return errors.New("a command is missing")
	}
	if near := group.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("there is no command %q; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("there is no command %q", args[0])
}

// configured gives cmd the flags that say which installation it works on.
func (c *cli) configured(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&c.options.File, "config", "", "the configuration `file` (default ./plugins.hcl, or else a built-in copy)")
	cmd.Flags().StringVar(&c.options.DataDir, "data-dir", "", "the data `folder`, in place of the file's data_dir")
	return cmd
}

// scriptable gives cmd the flag --json.
func (c *cli) scriptable(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&c.json, "json", false, "write JSON, for scripts")
	return cmd
}

func (c *cli) load() (*config.Config, error) { return config.Load(c.options) }

// storeCommand makes a command that works on an existing store, whether or not
// a host is running.
func (c *cli) storeCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, *config.Config, *store.Store, []string) error) *cobra.Command {
	return c.configured(command(use, short, args, func(ctx context.Context, args []string) error {
		cfg, err := config.LoadForStore(c.options)
		if err != nil {
			return err
		}
		s, err := app.OpenStore(ctx, cfg, false)
		if err != nil {
			return err
		}
		defer func() { _ = s.Close() }()
		return run(ctx, cfg, s, args)
	}))
}
