package scaffold

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
)

func checkout(t *testing.T) SDK {
	t.Helper()
	sdk, err := FindSDK(".")
	if err != nil {
		t.Fatal(err)
	}
	return sdk
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestANewPluginIsTheSmallestExample(t *testing.T) {
	sdk := checkout(t)
	m, err := Write(filepath.Join(t.TempDir(), "Greeter"), Query, sdk)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"main.go", "main_test.go"} {
		if !bytes.Equal(read(t, m.Dir, name), read(t, sdk.Checkout, "examples/plugins/greeter", name)) {
			t.Errorf("%s differs from the example's", name)
		}
	}
	if main := string(read(t, m.Dir, "main.go")); strings.Count(main, "\n") > 25 || strings.Count(main, modulePath) != 1 {
		t.Errorf("a first plugin must have at most 25 lines and one import of ours:\n%s", main)
	}
}

func TestWriteRefuses(t *testing.T) {
	used := t.TempDir()
	if err := os.WriteFile(filepath.Join(used, "main.go"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{
		used:                                  "is not empty",
		filepath.Join(used, "天气"):             "the folder's name becomes the plugin's",
		filepath.Join(used, "public-holiday"): "add --capability public_holiday",
	} {
		if _, err := Write(dir, Query, checkout(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", dir, err, want)
		}
	}
	if entries, _ := os.ReadDir(used); len(entries) != 1 || string(read(t, used, "main.go")) != "mine" {
		t.Error("a refusal changed the folder")
	}
}

func TestWhereTheSDKComesFrom(t *testing.T) {
	root := checkout(t).Checkout
	local := debug.Module{Version: "v0.0.0-20260101000000-abcdefabcdef"}
	for _, c := range []struct {
		main   debug.Module
		source string
		want   SDK
	}{
		{debug.Module{Version: "v1.2.3", Sum: "h1:x"}, filepath.Join(root, "x.go"), SDK{Version: "v1.2.3"}},
		{local, filepath.Join(root, "host", "x.go"), SDK{Checkout: root}},
		{local, filepath.Join(t.TempDir(), "x.go"), SDK{}},
		{local, modulePath + "/host/x.go", SDK{}},
	} {
		got, err := builtFrom(c.main, c.source)
		if got != c.want || c.want == (SDK{}) && (err == nil || !strings.Contains(err.Error(), "--sdk")) {
			t.Errorf("%s gave %+v, %v", c.source, got, err)
		}
	}
	if _, err := FindSDK(t.TempDir()); err == nil {
		t.Error("an empty folder passed for a checkout")
	}
}
