package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/scaffold"
)

func pluginNew() *cobra.Command {
	var capability, checkout string
	var action bool
	bundled := strings.Join(scaffold.Capabilities(), " or ")
	cmd := command("new DIR", "Write a plugin's Go module, and print its block for plugins.hcl", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if capability != "" && !slices.Contains(scaffold.Capabilities(), capability) {
			return misusef("--capability must be %s; leave it out for a new capability, which is named after the folder", bundled)
		}
		kind := cmp.Or(capability, scaffold.Query)
		if action {
			if kind = scaffold.Action; capability != "" {
				return misusef("the bundled capabilities are queries; give --action or --capability, but not both")
			}
		}
		sdk, err := scaffold.FindSDK(checkout)
		if err != nil {
			return err
		}
		m, err := scaffold.Write(args[0], kind, sdk)
		if err != nil {
			return err
		}
		if err := m.Tidy(ctx); err != nil {
			return fmt.Errorf("the module is written, but does not build until \"go mod tidy\" succeeds in %s: %w", m.Dir, err)
		}
		program := m.Name
		if runtime.GOOS == "windows" {
			program += ".exe"
		}
		typed := filepath.Join(args[0], program)
		if typed == program {
			typed = "./" + program
		}
		fmt.Fprintf(os.Stderr, "Wrote %s. Build it and try it:\n\n  go -C %s build\n  caphost plugin call %s %s -- %s\n\nTo serve it, add this to plugins.hcl:\n\n",
			filepath.Join(args[0], "main.go"), shellWord(args[0]), m.Capability, m.Arguments, shellWord(typed))
		fmt.Print(scaffold.Block{Name: m.Name, Command: []string{filepath.Join(m.Dir, program)}, Acts: action})
		return nil
	})
	cmd.Flags().StringVar(&capability, "capability", "", "provide the bundled capability of this `name`: "+bundled)
	cmd.Flags().BoolVar(&action, "action", false, "write an action, which changes something, in place of a query")
	cmd.Flags().StringVar(&checkout, "sdk", "", "build against the checkout of caphost at this `path` (default the source of this binary)")
	return cmd
}
