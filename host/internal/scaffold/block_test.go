package scaffold

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

func TestTheHostReadsABlockBackAsItWasGiven(t *testing.T) {
	settings, err := schema.Parse([]byte(`{"type":"object","properties":{
		"motto":{"type":"string","description":"Two\nlines."},
		"size":{"type":"integer","default":7},
		"api-key":{"type":"string","writeOnly":true},
		"spare":{"type":"string","writeOnly":true},
		"accounts":{"type":"array","items":{"type":"object","properties":{"id":{"type":"number"},"token":{"type":"string","writeOnly":true}}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	values := []byte(`{"motto":"${a} %{b} \"c\" \\ \n 天","api-key":"sesame-1","accounts":[{"id":1.5,"token":"sesame-2"}]}`)
	block := Block{
		Name: "my-plugin", Command: []string{filepath.Join(t.TempDir(), "a ${b}"), `--x="y"`}, SHA256: strings.Repeat("a", 64),
		Env: []string{"REGION"}, Settings: settings, Values: values, NoNetwork: true, Read: []string{t.TempDir()}, Memory: "1GiB",
	}
	text := block.String()
	if strings.Contains(text, "sesame") || !strings.Contains(text, "# size = 7") || !strings.Contains(text, `# spare = env("MY_PLUGIN_SPARE")`) {
		t.Errorf("a secret shows, or an optional setting does not:\n%s", text)
	}

	file := filepath.Join(t.TempDir(), "plugins.hcl")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(config.Options{File: file, Environ: []string{"REGION=eu", "MY_PLUGIN_API_KEY=sesame-1", "MY_PLUGIN_ACCOUNTS_1_TOKEN=sesame-2"}})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	p := c.Plugins[0]
	var gotValues, wantValues any
	_, _ = json.Unmarshal(p.Settings, &gotValues), json.Unmarshal(values, &wantValues)
	got := []any{p.Command, p.SHA256, p.Env, p.Sandbox, gotValues}
	want := []any{block.Command, block.SHA256, map[string]string{"REGION": "eu"}, config.Sandbox{Enabled: true, Read: block.Read, Memory: 1 << 30}, wantValues}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v\nfrom %s", got, want, text)
	}
}
