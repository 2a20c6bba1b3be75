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

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/conform"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

func pluginCall() *cobra.Command {
	var t trial
	var timeout time.Duration
	short := "Make one call to a plugin, and show its log and result"
	cmd := t.bind("call CAPABILITY [name=value...]", short, cobra.MinimumNArgs(1), func(ctx context.Context, subject conform.Subject, words []string) error {
		if _, err := arguments(words[1:], nil); err != nil {
			return err
		}
		if timeout < 0 {
			return misusef("--timeout must not be negative")
		}
		session, err := conform.Launch(ctx, subject)
		if err != nil {
			return fmt.Errorf("the plugin cannot start: %w", err)
		}
		defer session.Stop()
		settings, err := t.typedSettings(session.Description())
		if err != nil {
			return err
		}
		err = session.Configure(ctx, settings)
		if _, wrong := errors.AsType[*hosting.SettingsError](err); wrong {
			err = fmt.Errorf("%w; give them with --set name=value", err)
		}
		if err != nil {
			return fmt.Errorf("the plugin cannot start: %w", err)
		}

		call := conform.Call{Capability: words[0]}
		var input *schema.Schema // For an unknown capability, the call lists the known ones.
		if capability := session.Description().Capability(call.Capability); capability != nil {
			input = capability.Input
		}
		if call.Arguments, err = arguments(words[1:], input); err != nil {
			return err
		}
		result, err := session.Call(ctx, call, timeout)
		if f, ok := errors.AsType[*hosting.Failure](err); ok {
			return explainFailure(f)
		}
		if err != nil {
			return err
		}
		return printJSON(json.RawMessage(result))
	})
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "the call's deadline (default the plugin's own, or 30s)")
	return cmd
}

// explainFailure keeps what a client would see apart from what only a log would.
func explainFailure(f *hosting.Failure) error {
	public := strings.TrimSpace(f.Field + " " + f.Message)
	if f.Cause != "" && f.Cause != public {
		fmt.Fprintln(os.Stderr, "cause, which clients do not see:", f.Cause)
	}
	if f.RetryAfter > 0 {
		public += fmt.Sprintf(" (retry after %s)", f.RetryAfter)
	}
	return errors.New(strings.TrimSuffix(f.Code+": "+public, ": "))
}
