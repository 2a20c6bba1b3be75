package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/mcpjson"
)

func importServers() *cobra.Command {
	return command("import FILE", "Print the blocks for the servers in a Claude, Cursor or VS Code mcp.json", cobra.ExactArgs(1), func(_ context.Context, args []string) error {
		imported, err := mcpjson.Import(args[0])
		if err != nil {
			return err
		}
		for _, why := range imported.Skipped {
			fmt.Fprintln(os.Stderr, "caphost:", why)
		}
		_, err = fmt.Print(imported.Blocks)
		return err
	})
}
