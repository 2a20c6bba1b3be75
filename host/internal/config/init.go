package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Init writes the built-in configuration to a new file, and returns its name.
// An empty name means ./plugins.hcl. It never replaces a file or follows a link.
func Init(name string) (string, error) {
	name = cmp.Or(name, defaultFile)
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s already exists, and was left as it is; name a new file with --config", name)
	}
	if err != nil {
		return "", fmt.Errorf("create %s: %w", name, withoutPath(err))
	}
	_, err = f.Write(builtIn)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(name) // Part of a configuration may still be a valid one.
		return "", err
	}
	return name, nil
}
