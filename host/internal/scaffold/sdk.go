package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"golang.org/x/mod/modfile"
)

const (
	modulePath = "github.com/caphost/caphost"
	// goVersion is the oldest Go that builds the SDK.
	goVersion = "1.26.0"
)

// SDK says where a new module gets the SDK: one of its fields is set.
type SDK struct {
	// Checkout is the absolute path of this project's source.
	Checkout string
	// Version is one that the go command can download.
	Version string
}

// FindSDK returns the checkout that path names or lies in. With no path it
// returns the source that this program was built from.
func FindSDK(path string) (SDK, error) {
	if path != "" {
		if root := checkoutOf(path); root != "" {
			return SDK{Checkout: root}, nil
		}
		return SDK{}, fmt.Errorf("%s is not caphost's source; give --sdk the folder whose go.mod is that of %s", path, modulePath)
	}
	var main debug.Module
	if info, ok := debug.ReadBuildInfo(); ok {
		main = info.Main
	}
	_, source, _, _ := runtime.Caller(0)
	return builtFrom(main, source)
}

// builtFrom works from the main module and the path that one of its files had
// when it was compiled, which -trimpath makes relative.
func builtFrom(main debug.Module, source string) (SDK, error) {
	if main.Sum != "" { // Only a module that was downloaded has one.
		return SDK{Version: main.Version}, nil
	}
	if root := checkoutOf(source); filepath.IsAbs(source) && root != "" {
		return SDK{Checkout: root}, nil
	}
	return SDK{}, errors.New("a plugin is built against caphost's source, and the source of this binary is not on this machine; " +
		"clone caphost's repository, and run this command again with --sdk and the path of the clone")
}

func checkoutOf(path string) string {
	dir, err := filepath.Abs(path)
	for ; err == nil; dir = filepath.Dir(dir) {
		if text, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil && modfile.ModulePath(text) == modulePath {
			return dir
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return ""
}

// moduleFiles returns go.mod and, from a checkout, the checksums that it trusts.
func (s SDK) moduleFiles(module string) (map[string][]byte, error) {
	files := map[string][]byte{}
	text := fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire %s %s\n", module, goVersion, modulePath, cmp.Or(s.Version, "v0.0.0"))
	var err error
	if s.Checkout != "" {
		text = fmt.Appendf(text, "\nreplace %s => %s\n", modulePath, modfile.AutoQuote(s.Checkout))
		files["go.sum"], err = os.ReadFile(filepath.Join(s.Checkout, "go.sum"))
	}
	files["go.mod"] = text
	return files, err
}
