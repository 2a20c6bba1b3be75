package manytools_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk"
)

const (
	picture  = "\x89PNG\r\n\x1a\n"
	inBase64 = "iVBORw0KGgo"
)

// startStudio returns a host whose commands call it. Among the store's tools it
// has one with a loose schema and attachments.
func startStudio(t *testing.T) *harness.Host {
	l := store()
	l.Add("render", "Renders a scene.", false, `{"type":"object","additionalProperties":true,"properties":{
		"name":{"type":["string","null"]}, "size":{"anyOf":[{"type":"string"},{"type":"integer"}]}, "tags":{"type":"array","items":{"type":"string"}},
		"body":{"type":"object","properties":{"parent":{"$ref":"#/properties/body"},"any":{}}}}}`)
	l.Attachments = map[string][]sdk.Attachment{"render": {
		sdk.Image("image/png", []byte(picture)), sdk.File("../notes.txt", "text/plain", []byte("第一\n")), {URI: "https://files.example/\x1b[2J"},
	}}
	h := harness.Start(t, l.Block(t, "store")+harness.Trusted)
	h.Env = append(h.Env, "CAPHOST_URL="+h.URL(), "CAPHOST_KEY="+h.Client().Key)
	return h
}

func TestCallCommand(t *testing.T) {
	t.Parallel()
	h := startStudio(t)

	out := h.Try("call", "render", "name=007", "size=12", "tags=1", "tags=b", `body={"any":[null]}`, "open:=true")
	has(t, strings.Join(strings.Fields(out.Stdout), ""), `"arguments":{"body":{"any":[null]},"name":"007","open":true,"size":12,"tags":["1","b"]}`)
	has(t, out.Stderr, "attached: image.png (image/png, 8 B)\nattached: notes.txt (text/plain, 7 B)\n", `attached: a link to https://files.example/\u001b[2J`, "--save FOLDER")
	if out.Code != 0 || strings.Contains(out.Stdout+out.Stderr, inBase64) {
		t.Errorf("it printed %+v", out)
	}
	has(t, h.Run("call", "render", "name:=null", "size=big", "--json"), `"arguments":{"name":null,"size":"big"}`, `"data":"`+inBase64)
	has(t, h.Try("call", "store_refund_order", "id=4").Stderr, "To retry this call, add invocation_id=", "store answered")
	has(t, h.Try("call", "store_refund").Stderr, "not_found")

	h.Run("call", "render", "--save", "out/new")
	h.Run("call", "render", "--save", "out/new", "--json")
	var saved []string
	for _, file := range must.Get(os.ReadDir(filepath.Join(h.Dir, "out/new"))) {
		saved = append(saved, file.Name()+" "+must.Read(t, h.Dir, "out/new", file.Name()))
	}
	if got, want := strings.Join(saved, ""), "1-image.png "+picture+"2-image.png "+picture+"2-notes.txt 第一\n3-notes.txt 第一\n"; got != want {
		t.Errorf("the folder has %q", saved)
	}
	before := len(h.Journal("store"))
	if out := h.Try("call", "render", "--save", "plugins.hcl"); !strings.Contains(out.Stderr, "--save needs a folder") || len(h.Journal("store")) != before {
		t.Errorf("with a file for a folder: %+v", out)
	}
}
