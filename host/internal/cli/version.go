package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/sdk/protocol"
)

// release is set by the linker in a release archive.
var release string

func version() string {
	info, _ := debug.ReadBuildInfo() // Every module build has it.
	return cmp.Or(release, info.Main.Version, "(devel)")
}

func (c *cli) version() *cobra.Command {
	return c.scriptable(command("version", "Print the version", cobra.NoArgs, func(context.Context, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if !c.json {
			fmt.Printf("caphost %s (plugin protocol %d, %s, %s)\n", version(), protocol.Version, runtime.Version(), platform)
			return nil
		}
		return printJSON(struct {
			Version  string `json:"version"`
			Protocol int    `json:"plugin_protocol"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{version(), protocol.Version, runtime.Version(), platform})
	}))
}
