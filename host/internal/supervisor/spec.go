package supervisor

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/sdk/hosting"
)

// Spec is all that decides what a plugin process is. A change to any of it
// takes a new process.
type Spec struct {
	Name     string
	Disabled bool
	// Bundled marks a plugin that is part of this program. Even when disabled,
	// it is run for a moment, so that its capabilities are known.
	Bundled  bool
	Command  []string
	Dir      string
	Env      []string
	SHA256   string
	Settings json.RawMessage
	// Credentials are those of the process of no tenant.
	Credentials map[string]string
	// Sandbox is nil to run unconfined. Spec.For and Spec.Hosting add to it.
	Sandbox *sandbox.Policy

	// MaxState caps each process's state folder, in bytes. Zero is the default, and less is no cap.
	MaxState int64

	// PerTenant overrules the plugin's wish for a process for each tenant, unless it is nil.
	PerTenant *bool
	// MaxProcesses bounds those, and each is stopped after IdleTimeout without a call.
	MaxProcesses int
	IdleTimeout  time.Duration
}

// identity is a digest of the spec and of the files that its command names,
// so that replacing a program or script counts as a change.
func (s Spec) identity() string {
	if s.Sandbox != nil {
		// A secret file that another block names is no change to this plugin.
		policy := *s.Sandbox
		policy.Protected, s.Sandbox = nil, &policy
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(s)
	for i, word := range s.Command {
		if i == 0 {
			word, _ = exec.LookPath(word)
		} else if !filepath.IsAbs(word) {
			word = filepath.Join(s.Dir, word)
		}
		if !s.Bundled {
			fmt.Fprint(hash, stamp([]string{word}))
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// Hosting returns how to launch the plugin with the given state folder.
func (s Spec) Hosting(stateDir string, log func(hosting.LogLine)) hosting.Spec {
	spec := hosting.Spec{
		Command: s.Command, Dir: s.Dir, SHA256: s.SHA256, Log: log,
		Env: []string{"HOME=" + stateDir, "TMPDIR=" + stateDir},
	}
	if s.Sandbox != nil && s.Sandbox.Memory > 0 { // Go does not know of the cap, and would reach it with garbage.
		spec.Env = append(spec.Env, fmt.Sprint("GOMEMLIMIT=", s.Sandbox.Memory*5/8))
	}
	spec.Env = append(spec.Env, s.Env...)
	if s.Sandbox != nil {
		spec.Confine = func(cmd *exec.Cmd, socketDir string) error {
			policy := *s.Sandbox
			policy.Write = slices.Concat(policy.Write, []string{stateDir, socketDir})
			return sandbox.Wrap(cmd, policy)
		}
	}
	return spec
}
