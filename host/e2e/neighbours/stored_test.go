package neighbours

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

const shortRetention = "\nledger { retention = \"1s\" }\n"

func readsWhole(c harness.Client, id string, size int) {
	c.Host.T.Helper()
	read := harness.Get[struct{ Result json.RawMessage }](c, "/v1/executions/"+id)
	if text := must.Decode[struct{ Text string }](c.Host.T, read.Result).Text; text != string(filler[:size]) {
		c.Host.T.Errorf("%s was read back as %d bytes", id, len(text))
	}
}

func TestTheReleasesLargeResultsAreReadAndItsFileShrinks(t *testing.T) {
	t.Parallel()
	hcl := bulk(t, "bulk") + harness.Everyone
	h := harness.NewReleased(t, hcl)
	h.Start()
	for range 6 {
		h.Client().Expect("", harness.HTTP, "make", `{"size":8000000}`)
	}
	h.Client().Expect("", harness.HTTP, "make", `{"size":8000000,"invocation_id":"old"}`)
	h.Stop()
	h.Program = harness.Caphost(t)
	h.Start()
	readsWhole(h.Client(), "old", large)
	h.Reconfigure(hcl + shortRetention)
	h.Await(func(status.Host) bool { return disk.Used(filepath.Join(h.DataDir, "caphost.db")) < large })
	h.Client().Expect("", harness.HTTP, "make", `{"size":1000000}`)
}

func TestALargeResultSurvivesABackupAndAMove(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t).Database(t)
	h := harness.Start(t, bulk(t, "bulk")+harness.Everyone)
	c := h.Client()
	c.Expect("", harness.HTTP, "make", `{"size":1000000,"invocation_id":"kept"}`)
	h.Run("backup", "copy.db")
	h.Stop()
	must.Succeed(t, os.RemoveAll(h.DataDir))
	must.Succeed(t, os.Mkdir(h.DataDir, 0o700))
	must.Succeed(t, os.Rename(filepath.Join(h.Dir, "copy.db"), filepath.Join(h.DataDir, "caphost.db")))
	h.Env = append(h.Env, "CAPHOST_LEDGER__URL="+url)
	h.Run("migrate")
	h.Start()
	readsWhole(c, "kept", 1_000_000)
}

func TestTheCacheNamesNoResultThatRetentionHasTaken(t *testing.T) {
	t.Parallel()
	hcl := bulk(t, "kept", `cache_ttl = "1h"`) + harness.Everyone
	h := harness.Start(t, hcl)
	c := h.Client()
	c.Expect("", harness.HTTP, "make", `{"size":1000000}`)
	h.Reconfigure(hcl + shortRetention)
	h.Await(func(status.Host) bool { return len(harness.List[struct{}](c, "/v1/executions")) == 0 })
	again := c.Expect("", harness.HTTP, "make", `{"size":1000000}`)
	if again.Execution.Cached || len(again.Result) < 1_000_000 {
		t.Errorf("it got %v", again)
	}
}
