package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/config"
)

func initConfig() *cobra.Command {
	var file string
	cmd := command("init", "Write the built-in configuration to plugins.hcl, for you to edit", cobra.NoArgs, func(context.Context, []string) error {
		name, err := config.Init(file)
		if err != nil {
			return err
		}
		fmt.Println("Wrote", name)
		return nil
	})
	cmd.Flags().StringVar(&file, "config", "", "the new `file` (default ./plugins.hcl)")
	return cmd
}
