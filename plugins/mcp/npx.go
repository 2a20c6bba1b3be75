package mcp

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/caphost/caphost/sdk"
)

// npmVariables has npx download once. The process that lists installs into the
// common folder. A tenant's reads the downloads there, and has its own copy of
// the install, because servers keep data beside their code.
func npmVariables(setup sdk.Setup) ([]string, error) {
	own, common := filepath.Join(setup.StateDir, ".npm"), filepath.Join(setup.CommonDir, "npm")
	env := []string{
		"npm_config_update_notifier=false", "npm_config_audit=false", "npm_config_fund=false",
		"npm_config_logs_dir=" + filepath.Join(own, "_logs"),
	}
	if setup.Shared || setup.CommonDir == "" {
		return env, nil
	}
	if setup.Tenant == "" {
		return append(env, "npm_config_cache="+common), nil
	}
	locks, _ := filepath.Glob(filepath.Join(common, "_npx", "*", lockFile))
	for _, lock := range locks {
		install := filepath.Dir(lock)
		if err := copyInstall(install, filepath.Join(own, "_npx", filepath.Base(install))); err != nil {
			return nil, err
		}
	}
	if len(locks) == 0 {
		return env, nil
	}
	downloads := filepath.Join(own, "_cacache")
	if err := os.RemoveAll(downloads); err != nil {
		return nil, err
	}
	return append(env, "npm_config_cache="+own, "npm_config_offline=true"), os.Symlink(filepath.Join(common, "_cacache"), downloads)
}

// lockFile is written when an install is complete, and names every version in it.
const lockFile = "package-lock.json"

// copyInstall leaves a copy of the same versions as it is, with any data in it.
func copyInstall(from, to string) error {
	want, err := os.ReadFile(filepath.Join(from, lockFile))
	if err != nil {
		return err
	}
	if have, _ := os.ReadFile(filepath.Join(to, lockFile)); bytes.Equal(have, want) {
		return nil
	}
	unfinished := to + ".new"
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	if err := os.CopyFS(unfinished, os.DirFS(from)); err != nil {
		return err
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.Rename(unfinished, to)
}
