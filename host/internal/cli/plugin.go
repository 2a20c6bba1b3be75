package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/host/internal/scaffold"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/conform"
)

func (c *cli) plugin() *cobra.Command {
	return group("plugin", "Write, try and check a plugin, with no host", pluginNew(), pluginCall(), c.pluginCheck())
}

// trial is a plugin that an author runs as a host would. Its flags stand for
// the plugin's block in plugins.hcl.
type trial struct {
	command             []string
	settings, env, read []string
	credentials         []string
	actions             []string
	sandbox, network    bool
	memory, stateDir    string
}

// bind makes a command whose words after "--" start the plugin. run gets the
// words before them, which args checks.
func (t *trial) bind(use, short string, args cobra.PositionalArgs, run func(context.Context, conform.Subject, []string) error) *cobra.Command {
	split := func(cmd *cobra.Command, words []string) error {
		dash := cmd.ArgsLenAtDash()
		if dash < 0 || dash == len(words) {
			return fmt.Errorf("end with -- and the command that starts the plugin, as in: caphost plugin %s -- ./my-plugin", use)
		}
		t.command = words[dash:]
		return args(cmd, words[:dash])
	}
	cmd := command(use+" [flags] -- COMMAND...", short, split, func(ctx context.Context, words []string) error {
		spec, err := t.spec()
		if err != nil {
			return err
		}
		var state string
		if t.stateDir == "" {
			state, err = hosting.MkdirTemp("caphost-state")
			defer func() { _ = os.RemoveAll(state) }()
		} else if state, err = filepath.Abs(t.stateDir); err == nil {
			err = os.MkdirAll(state, 0o700)
		}
		if err != nil {
			return fmt.Errorf("making the plugin's state folder: %w", err)
		}
		log := func(line hosting.LogLine) { fmt.Fprintln(os.Stderr, "plugin:", line) }
		subject := conform.Subject{Spec: t.granting(ctx, spec, state).Hosting(state, log), StateDir: state, Actions: t.actions, Credentials: map[string]string{}}
		for _, pair := range t.credentials {
			name, value, _ := strings.Cut(pair, "=")
			subject.Credentials[name] = value
		}
		return run(ctx, subject, words[:len(words)-len(t.command)])
	})
	flags := cmd.Flags()
	flags.StringArrayVar(&t.settings, "set", nil, "a setting, as `name=value`")
	flags.StringArrayVar(&t.credentials, "credential", nil, "a credential of the calling tenant, as `name=value`")
	flags.StringArrayVar(&t.env, "env", nil, "a variable for the plugin, as `NAME=value`")
	flags.StringArrayVar(&t.read, "read", nil, "a `path` that the plugin may read, beyond its own program")
	flags.StringArrayVar(&t.actions, "action", nil, "treat the query of this `name`, which may end in *, as an action")
	flags.BoolVar(&t.network, "network", true, "let the plugin use the network")
	flags.StringVar(&t.memory, "memory", "", "the plugin's cap on memory, a `size` or \"none\" (default 512MiB)")
	flags.BoolVar(&t.sandbox, "sandbox", true, "confine the plugin as a host does")
	flags.StringVar(&t.stateDir, "state-dir", "", "the plugin's state `folder` (default a temporary one)")
	return cmd
}

// spec checks the flags, and makes the paths in them absolute.
func (t *trial) spec() (spec supervisor.Spec, err error) {
	if _, err := arguments(slices.Concat(t.settings, t.env, t.credentials), nil); err != nil {
		return spec, misusef("--set, --credential and --env take name=value") // The word may be a secret.
	}
	policy := sandbox.Policy{Network: t.network, Read: t.read, Memory: config.DefaultMemory}
	if t.memory != "" {
		if policy.Memory, err = config.ParseMemory(t.memory); err != nil {
			return spec, misusef("--memory: %w", err)
		}
	}
	for i, path := range t.read {
		if t.read[i], err = filepath.Abs(path); err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return spec, misusef("--read: %w", err)
		}
	}
	spec = supervisor.Spec{Command: t.command, Env: t.env}
	if t.sandbox {
		spec.Sandbox = &policy
		if support := sandbox.Support(); !support.Enforced {
			fmt.Fprintln(os.Stderr, "The sandbox is", support)
		}
	}
	return spec, nil
}

// granting adds the files and programs that the settings name to the sandbox.
// Only a running plugin says which those are. Any failure here is met again, and reported, in the trial itself.
func (t *trial) granting(ctx context.Context, spec supervisor.Spec, state string) supervisor.Spec {
	if spec.Sandbox == nil || len(t.settings) == 0 {
		return spec
	}
	process, err := hosting.Launch(ctx, spec.Hosting(state, nil))
	if err != nil {
		return spec
	}
	process.Kill()
	spec.Settings, _ = t.typedSettings(process.Description())
	spec, _, _ = spec.For("", process.Description())
	return spec
}

func (t *trial) typedSettings(d *hosting.Description) ([]byte, error) {
	return arguments(t.settings, d.Settings)
}

// block is what has a host run the plugin as this trial did, from any folder.
func (t *trial) block(d *hosting.Description) (scaffold.Block, error) {
	b := scaffold.Block{
		Name: d.Name, Command: slices.Clone(t.command), Settings: d.Settings,
		Unconfined: !t.sandbox, NoNetwork: !t.network, Read: t.read, Memory: t.memory, Marked: t.actions,
		Acts: len(t.actions) > 0 || slices.ContainsFunc(d.Capabilities, func(c hosting.Capability) bool { return c.Action }),
	}
	for _, pair := range t.env {
		name, _, _ := strings.Cut(pair, "=")
		b.Env = append(b.Env, name)
	}
	program, err := exec.LookPath(t.command[0])
	if err != nil {
		return b, err
	}
	interpreted := false // whether a program from PATH is handed a file
	for i, word := range t.command {
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() && (i > 0 || program == word) {
			if b.Command[i], err = filepath.Abs(word); err != nil {
				return b, err
			}
			interpreted = interpreted || i > 0 && program != t.command[0]
		}
	}
	// An interpreter's checksum says nothing of the script that it runs.
	if !interpreted {
		if b.SHA256, err = hosting.Checksum(program); err != nil {
			return b, err
		}
	}
	b.Values, err = t.typedSettings(d)
	return b, err
}
