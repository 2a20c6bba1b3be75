//go:build linux

package operating

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite" // to edit a store behind the host's back

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/usage"
)

type ends struct{ Anchor, Head struct{ Seq int64 } }

func verify(h *harness.Host) ends {
	h.T.Helper()
	return must.Decode[ends](h.T, h.Run("audit", "verify", "--json"))
}

// restore makes a data folder of a backup.
func restore(t *testing.T, backup, dataDir string) string {
	text, err := os.ReadFile(backup)
	must.Succeed(t, err)
	must.Succeed(t, os.MkdirAll(dataDir, 0o700))
	path := filepath.Join(dataDir, "caphost.db")
	must.Succeed(t, os.WriteFile(path, text, 0o600))
	return path
}

func TestABackupUnderLoadRestoresAndShowsEdits(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain)
	c, l, backup := h.Client(), newLoad(t), filepath.Join(h.Dir, "backup.db")
	c.Expect("", harness.HTTP, "echo", `{"invocation_id":"before"}`)
	for range 4 {
		l.add(c, `{"do":"sleep","millis":5}`, 0)
	}
	until(t, "the call log has begun", func() bool { l.more(50); return verify(h).Head.Seq > 20 })
	answered := l.calls.Load()
	h.Run("backup", backup)
	l.more(10)
	l.stop()
	contains(t, exits(h, 1, "backup", backup), "exists")
	contains(t, exits(h, 1, "backup", "data/caphost.db"), "exists")
	contains(t, exits(h, 1, "backup", "nowhere/backup.db"), "nowhere")

	restored := harness.New(t, plain)
	restore(t, backup, restored.DataDir)
	verify(restored)
	restored.Start()
	c.Host = restored
	c.Expect(call.DuplicateInvocation, harness.HTTP, "echo", `{"invocation_id":"before"}`)
	c.Expect("", harness.HTTP, "echo", `{}`)
	until(t, "the calls that were running are settled", func() bool {
		return len(harness.List[call.Execution](c, "/v1/executions?status=running")) == 0
	})
	restored.Settle()
	executions := int64(len(harness.List[call.Execution](c, "/v1/executions")))
	var total usage.Row
	for _, row := range must.Decode[[]usage.Row](t, restored.Run("usage", "--json")) {
		total.Add(row.Totals)
	}
	// Beside the executions, the log has the first key and the duplicate.
	if logged := verify(restored).Head.Seq - 2; executions < answered || total.Calls != executions || logged != executions {
		t.Errorf("%d calls were answered before the backup; it has %d executions, %d counted and %d logged", answered, executions, total.Calls, logged)
	}

	for edit, want := range map[string]string{
		`UPDATE calls SET units = 0 WHERE seq = 10`:                  "entry 10",
		`DELETE FROM calls WHERE seq = 10`:                           "entry 10 was removed",
		`DELETE FROM calls WHERE seq = 1`:                            "entry 1 was removed",
		`DELETE FROM calls WHERE seq = (SELECT MAX(seq) FROM calls)`: "its end was removed",
	} {
		dir := t.TempDir()
		db, err := sql.Open("sqlite", restore(t, backup, dir))
		must.Succeed(t, err)
		_, err = db.Exec(edit)
		must.Succeed(t, err)
		must.Succeed(t, db.Close())
		contains(t, exits(h, 1, "audit", "verify", "--data-dir", dir), want)
	}
}

func TestRetentionKeepsTheChainWholeAndUsageToo(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain)
	c := h.Client()
	for _, id := range []string{"a", "b", "c"} {
		c.Expect("", harness.HTTP, "echo", `{"invocation_id":"`+id+`"}`)
	}
	h.Settle()
	h.Reconfigure(plain + "audit { retention = \"1s\" }\nledger { retention = \"1s\" }")
	until(t, "retention has removed all", func() bool {
		time.Sleep(300 * time.Millisecond)
		return verify(h).Anchor.Seq == 4 && len(harness.List[call.Execution](c, "/v1/executions")) == 0
	})
	h.Reconfigure(plain)
	c.Expect("", harness.HTTP, "echo", `{"invocation_id":"a"}`)
	h.Settle()
	contains(t, h.Run("audit", "verify"), "1 entries, after 4 that retention removed")
	contains(t, h.Run("usage", "--csv"), ",echo,one,4,4,0,0,4")
	if lines := h.Run("audit", "export"); strings.Count(lines, "\n") != 1 || must.Decode[audit.Entry](t, lines).InvocationID != "a" {
		t.Errorf("the export is %s", lines)
	}
}
