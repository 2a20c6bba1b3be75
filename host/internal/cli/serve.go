package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/mcp"
)

func (c *cli) serve() *cobra.Command {
	cmd := command("serve", "Run the host", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		reload := make(chan os.Signal, 1)
		signal.Notify(reload, syscall.SIGHUP)
		defer signal.Stop(reload)
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A log reader that has gone is no reason to stop.
		return app.Serve(ctx, app.Options{Load: c.load, Version: version(), Log: os.Stderr, Reload: reload, Serving: greet})
	})
	cmd.Flags().StringVar(&c.options.Listen, "listen", "", "the `address` for clients, in place of the file's server.listen")
	return c.configured(cmd)
}

// greet prints lines to paste. They read the key's file, so that no key is
// left in a terminal's history or a service's log.
func greet(w app.Welcome) {
	key := "$CAPHOST_KEY"
	fmt.Printf("\n# caphost is serving at %s\n", w.URL)
	switch {
	case w.AdminURL == "":
	case w.AdminKeyFile != "":
		fmt.Printf("# Its console is at %s; sign in with the key in %s\n", w.AdminURL, w.AdminKeyFile)
	default:
		fmt.Printf("# Its console is at %s; \"caphost key create --admin\" makes a key to sign in with.\n", w.AdminURL)
	}
	if w.KeyFile != "" {
		key = "$(cat " + shellWord(w.KeyFile) + ")"
	} else {
		fmt.Print("# These lines need a key in CAPHOST_KEY; \"caphost key create --tenant NAME\" makes one.\n")
	}
	header := `"Authorization: Bearer ` + key + `"`
	call := shellWord(w.URL+"/v1/capabilities") + " -H " + header
	if w.Capability != "" {
		call = shellWord(w.URL+"/v1/capabilities/"+w.Capability) + " -H " + header + " -d " + shellWord(string(w.Arguments))
	}
	endpoint := shellWord(w.URL + mcp.Path)
	fmt.Printf(`
# Make a call:
curl -sS %s

# Add it to Claude Code:
claude mcp add --transport http caphost %s --header %s

# Print Cursor's mcp.json:
printf '{"mcpServers":{"caphost":{"url":"%%s","headers":{"Authorization":"Bearer %%s"}}}}\n' %s "%s"

`, call, endpoint, header, endpoint, key)
}
