package formats

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

var record = flag.String("record", "", "record today's stored format in a new folder of this name")

const (
	plainCall = `{"text":"é 汉字","invocation_id":"plain"}`
	heldCall  = `{"do":"hold","provider":"a","invocation_id":"interrupted"}`
	keep      = `
tenant "default" {
  allow = ["*"]
  quota = "1000/month"
}
ledger { retention = "36500d" }
audit { retention = "36500d" }
nats { max_age = "36500d" }
`
)

func recordFormat(t *testing.T) {
	format := filepath.Join("testdata", *record)
	must.Succeed(t, os.MkdirAll("testdata", 0o755))
	must.Succeed(t, os.Mkdir(format, 0o755))
	write := func(name string, data []byte) {
		must.Succeed(t, os.WriteFile(filepath.Join(format, name), data, 0o644))
	}
	config := harness.Fixture("a", `calls = ["echo/b"]`) + harness.Fixture("b", `cache_ttl = "1h"`, "units = 3") + forCustomer + keep
	// Only the data folder then says what this provider offers.
	write("plugins.hcl", []byte(config+harness.Fixture("gone", "enabled = false")))

	h := install(t, config+harness.Fixture("gone"), true)
	h.Start()
	addCustomer(h)
	live(t, h)
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for _, noData := range []string{"control.sock", "reserve"} {
		must.Succeed(t, os.Remove(filepath.Join(h.DataDir, noData)))
	}
	must.Succeed(t, errors.Join(archive.AddFS(os.DirFS(h.DataDir)), archive.Close()))
	write("data.zip", zipped.Bytes())

	url := pgtest.Start(t).Database(t)
	restore(t, format, "CAPHOST_LEDGER__URL="+url).Run("migrate")
	dump, err := exec.Command(testenv.Program(t, "pg_dump"), "--no-owner", url).Output()
	must.Succeed(t, err)
	write("postgres.sql", regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict .*)?\n`).ReplaceAll(dump, nil))

	text, err := json.MarshalIndent(answers(t, restore(t, format)), "", " ")
	must.Succeed(t, err)
	write("answers.json", append(text, '\n'))
}

// live leaves one of everything in the data folder, and kills the host with a
// call running and events that no consumer has stored.
func live(t *testing.T, h *harness.Host) {
	client := h.Client()
	client.Expect("", harness.HTTP, "echo", plainCall)
	client.Expect("", harness.MCP202607, "echo", `{"do":"a:fail","invocation_id":"failed-over"}`, "Traceparent", "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01")
	client.Expect("", harness.HTTP, "echo", `{"do":"a:fail","provider":"b"}`) // from the cache
	client.Expect("", harness.HTTP, "echo", `{"do":"a:children"}`)
	client.Expect(call.ProviderFailed, harness.HTTP, "echo", `{"do":"fail"}`)
	client.Expect(call.InvalidArgument, harness.HTTP, "echo", `{"text":1}`)
	var key struct{ ID, Key string }
	must.Succeed(t, json.Unmarshal([]byte(h.Run("key", "create", "--tenant", "default", "--name", "old", "--expires", "36500d", "--json")), &key))
	h.Run("key", "revoke", key.ID)
	h.Write("data/revoked.key", key.Key)
	h.Settle()
	h.Stop()

	h.Env = append(h.Env, "CAPHOST_NATS__CONSUMERS=false")
	h.Start()
	client.Expect("", harness.HTTP, "echo", `{"invocation_id":"uncounted"}`)
	h.Await(func(s status.Host) bool { return s.Events.Backlog.Unsent == 0 })
	client.KillDuring("a", heldCall)
}
