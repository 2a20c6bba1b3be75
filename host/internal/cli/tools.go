package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/pins"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/sdk/hosting"
)

type listedTool struct {
	Provider string      `json:"provider"`
	Name     string      `json:"name"`
	Origin   string      `json:"origin,omitempty"`
	Effect   call.Effect `json:"effect"`
	// Size is about the bytes that it adds to a list of tools.
	Size    int  `json:"size"`
	Enabled bool `json:"enabled"`
	// Waiting is the change for which a running host awaits "tools accept".
	Waiting     pins.Kind       `json:"waiting,omitempty"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
}

type skippedTool struct {
	Provider string `json:"provider"`
	hosting.Skipped
}

type toolList struct {
	Tools   []listedTool  `json:"tools"`
	Skipped []skippedTool `json:"skipped"`
}

func (c *cli) tools() *cobra.Command {
	cmd := c.scriptable(c.configured(command("tools [PROVIDER]", "List the tools that providers offer, and those that were skipped; needs no host", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		cfg, err := c.load()
		if err != nil {
			return err
		}
		offered, problems, err := app.Tools(ctx, cfg, strings.Join(args, ""))
		if err != nil {
			return err
		}
		if list := listTools(offered, waitingTools(ctx, cfg)); c.json {
			err = printJSON(list)
		} else if len(list.Tools)+len(list.Skipped) > 0 || len(problems) == 0 {
			err = list.print()
		}
		if err == nil && len(problems) > 0 {
			return problems
		}
		return err
	})))
	cmd.AddCommand(c.toolsAccept())
	return cmd
}

// waitingTools asks a running host, if there is one, by provider and name.
func waitingTools(ctx context.Context, cfg *config.Config) map[[2]string]pins.Kind {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	s, _ := control.Client{DataDir: cfg.DataDir}.Status(ctx)
	waiting := map[[2]string]pins.Kind{}
	for _, p := range s.Providers {
		for _, change := range p.Waiting {
			waiting[[2]string{p.Name, change.Name}] = change.Kind
		}
	}
	return waiting
}

func listTools(offered *catalog.Catalog, waiting map[[2]string]pins.Kind) toolList {
	list := toolList{[]listedTool{}, []skippedTool{}}
	for _, p := range offered.Providers {
		for _, o := range p.Offers {
			if capability := offered.Capability(o.Name); capability.Offer(p.Name) != nil {
				shown, _ := json.Marshal(capability.Tool([]string{p.Name})) // The types are ours.
				tool := listedTool{
					Provider: p.Name, Name: o.Name, Origin: o.Origin, Effect: o.Policy.Effect, Size: len(shown),
					Enabled: o.Enabled, Waiting: waiting[[2]string{p.Name, o.Name}], Description: o.Words, InputSchema: o.Input.JSON(),
				}
				if tool.Waiting == pins.Relaxed {
					tool.Effect = call.Action
				}
				list.Tools = append(list.Tools, tool)
			}
		}
		if p.Description != nil && p.Description.Listing != nil {
			for _, skipped := range p.Description.Listing.Skipped {
				list.Skipped = append(list.Skipped, skippedTool{p.Name, skipped})
			}
		}
	}
	return list
}

func (l toolList) print() error {
	size := 0
	err := printList(false, l.Tools, "PROVIDER\tNAME\tEFFECT\tBYTES\tFROM\tNOTE", func(t listedTool) string {
		note := "disabled"
		if t.Enabled {
			note, size = "", size+t.Size
		}
		if t.Waiting != "" {
			note = string(t.Waiting) + ", and waits to be accepted"
		}
		return cells(t.Provider, t.Name, t.Effect, t.Size, t.Origin, note)
	})
	if err == nil && len(l.Skipped) > 0 {
		fmt.Println()
		err = printList(false, l.Skipped, "PROVIDER\tSKIPPED\tWHY", func(s skippedTool) string { return cells(s.Provider, s.Origin, s.Reason) })
	}
	fmt.Fprintf(os.Stderr, "\nTools: %d, in %d bytes. Skipped: %d.\n", len(l.Tools), size, len(l.Skipped))
	return err
}

func (c *cli) toolsAccept() *cobra.Command {
	return c.scriptable(c.storeCommand("accept PROVIDER", "Accept the new and changed tools that a host has seen at a provider", cobra.ExactArgs(1), func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		accepted, err := s.AcceptListing(ctx, call.Clean(args[0]), atTerminal)
		switch {
		case errors.Is(err, store.ErrNoListing):
			return fmt.Errorf(`%w, so nothing of %q waits; "caphost status" shows the providers`, err, args[0])
		case err != nil:
			return err
		case len(accepted) == 0 && !c.json:
			fmt.Fprintf(os.Stderr, "Nothing of %s waits. A change waits once a running host has seen it.\n", args[0])
			return nil
		case !c.json:
			defer fmt.Fprintln(os.Stderr, "Accepted. Running hosts serve these within a few seconds.")
		}
		return printList(c.json, accepted, "NAME\tCHANGE", func(c pins.Change) string { return cells(c.Name, c.Kind) })
	}))
}
