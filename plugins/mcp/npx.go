package mcp

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/caphost/caphost/sdk"
)

// npmVariables has npx download once. The process that lists installs into the
// common folder. A tenant's reads the downloads there, and has its own copy of
// the install, because servers keep data beside their code.
func npmVariables(setup sdk.Setup) ([]string, error) {
	own := npmCache(setup)
	env := []string{
		"npm_config_cache=" + own, "npm_config_logs_dir=" + filepath.Join(setup.StateDir, ".npm", "_logs"),
		"npm_config_update_notifier=false", "npm_config_audit=false", "npm_config_fund=false",
	}
	// npx would take an install that was interrupted for a whole one, for good.
	for _, install := range installs(own, false) {
		if err := os.RemoveAll(install); err != nil {
			return nil, err
		}
	}
	common := filepath.Join(setup.CommonDir, "npm")
	if shared := installs(common, true); setup.Tenant != "" && len(shared) > 0 {
		for _, install := range shared {
			if err := copyInstall(install, filepath.Join(own, "_npx", filepath.Base(install))); err != nil {
				return nil, err
			}
		}
		if err := shareDownloads(filepath.Join(common, "_cacache"), filepath.Join(own, "_cacache")); err != nil {
			return nil, err
		}
		env = append(env, "npm_config_offline=true")
	}
	for _, install := range installs(own, true) {
		_ = os.Remove(filepath.Join(install, "concurrency.lock")) // After a kill, npx would wait a minute for it.
	}
	return env, nil
}

// shareDownloads links their content. npm writes to the index even to read it, so that is copied.
func shareDownloads(from, to string) error {
	const index, content = "index-v5", "content-v2"
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(to, index), os.DirFS(filepath.Join(from, index))); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return errors.Join(os.MkdirAll(to, 0o700), os.Symlink(filepath.Join(from, content), filepath.Join(to, content)))
}

// lockFile is written when an install is complete, and names every version in it.
const lockFile = "package-lock.json"

func npmCache(setup sdk.Setup) string {
	if setup.Tenant == "" && !setup.Shared && setup.CommonDir != "" {
		return filepath.Join(setup.CommonDir, "npm")
	}
	return filepath.Join(setup.StateDir, ".npm")
}

// installs returns the folders in which npx has completed an install, or those in which it has not.
func installs(cache string, complete bool) (folders []string) {
	entries, _ := os.ReadDir(filepath.Join(cache, "_npx")) // There are none unless npx has run.
	for _, entry := range entries {
		folder := filepath.Join(cache, "_npx", entry.Name())
		if _, err := os.Stat(filepath.Join(folder, lockFile)); (err == nil) == complete {
			folders = append(folders, folder)
		}
	}
	return folders
}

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
