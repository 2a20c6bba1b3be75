package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/console/readable"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/conform"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

func pluginCall() *cobra.Command {
	var t trial
	var timeout time.Duration
	var folder string
	short := "Make one call to a plugin, and show its log and result"
	cmd := t.bind("call CAPABILITY [name=value...]", short, cobra.MinimumNArgs(1), func(ctx context.Context, subject conform.Subject, words []string) error {
		if _, err := arguments(words[1:], nil); err != nil {
			return err
		}
		if timeout < 0 {
			return misusef("--timeout must not be negative")
		}
		if err := makeSaveFolder(folder); err != nil {
			return err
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

		call := conform.Call{Capability: words[0], Progress: printProgress}
		var input *schema.Schema // For an unknown capability, the call lists the known ones.
		if capability := session.Description().Capability(call.Capability); capability != nil {
			input = capability.Input
		}
		if call.Arguments, err = arguments(words[1:], input); err != nil {
			return err
		}
		reply, err := session.Call(ctx, call, timeout)
		if err == nil {
			fmt.Fprintln(os.Stderr, "units:", reply.Units)
			return errors.Join(printAnswer(readable.Indented(reply.Result)), reportAttachments(reply.Attachments, folder))
		}
		f, answered := errors.AsType[*hosting.Failure](err)
		if answered {
			err = explainFailure(f)
		}
		switch {
		case !session.IsAction(call.Capability):
			return err
		case !answered || !f.NotRun:
			return fmt.Errorf("outcome_unknown: the action may have happened, so check before you send it again (%w)", err)
		case f.Partial:
			return fmt.Errorf("%w (the action failed, but some of it may have been done)", err)
		}
		return fmt.Errorf("%w (the action was not done)", err)
	})
	saveFlag(cmd, &folder)
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "the call's deadline (default the capability's own, the plugin's, or 30s)")
	return cmd
}

func printProgress(p hosting.Progress) {
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	text := number(p.Done)
	if p.Total > 0 {
		text += " of " + number(p.Total)
	}
	if p.Message != "" {
		text += ", " + p.Message
	}
	fmt.Fprintln(os.Stderr, "progress:", text)
}

// explainFailure keeps what a client would see apart from what only a log would.
func explainFailure(f *hosting.Failure) error {
	public := strings.TrimSpace(f.Field + " " + f.Message)
	if f.Cause != "" && f.Cause != public {
		fmt.Fprintln(os.Stderr, "cause, which clients do not see:", f.Cause)
	}
	if f.Detail != nil {
		fmt.Fprintf(os.Stderr, "detail: %s\n", f.Detail)
	}
	if f.RetryAfter > 0 {
		public += fmt.Sprintf(" (retry after %s)", f.RetryAfter)
	}
	return errors.New(strings.TrimSuffix(f.Code+": "+public, ": "))
}
