package calls

import (
	"errors"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestFailedUpkeepShowsInTheLogInStatusAndInAMetric(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Everyone+"admin { listen = \"127.0.0.1:0\" }\nledger { retention = \"1ms\" }\n")
	scrape := func() string {
		request := must.Get(http.NewRequest(http.MethodGet, h.Status().AdminURL+"/metrics", nil))
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(must.Read(t, h.DataDir, "admin.key")))
		response, err := http.DefaultClient.Do(request)
		must.Succeed(t, err)
		defer response.Body.Close()
		return string(must.Get(io.ReadAll(response.Body)))
	}
	loud := func(task upkeep.Task, cause string) {
		t.Helper()
		h.Await(func(s status.Host) bool {
			return slices.ContainsFunc(s.Upkeep, func(u upkeep.State) bool { return u.Task == task && strings.Contains(u.Problem, cause) })
		})
		logged := slices.ContainsFunc(strings.Split(h.Log(), "\n"), func(line string) bool {
			return strings.Contains(line, "[ERROR]") && strings.Contains(line, "task="+string(task))
		})
		if shown := h.Run("status"); !logged || !strings.Contains(shown, "failing: "+string(task)) || !strings.Contains(scrape(), `caphost_upkeep_failing{task="`+string(task)+`"} 1`) {
			t.Errorf("%s is not loud; status shows\n%s", task, shown)
		}
	}
	if metrics := scrape(); !strings.Contains(metrics, `caphost_upkeep_failures_total{task="retention"} 0`) {
		t.Errorf("before any failure:\n%s", metrics)
	}
	h.Client().Expect("", harness.HTTP, "echo", `{}`) // Both keys are now known.

	engine := must.Get(sqlite.Open(t.Context(), filepath.Join(h.DataDir, sqlite.FileName)))
	defer engine.Close()
	for task, sql := range map[upkeep.Task]string{
		upkeep.Retention:   `CREATE TRIGGER a BEFORE DELETE ON executions BEGIN SELECT RAISE(ABORT, 'keys or triggers'); END`,
		upkeep.Audit:       `CREATE TRIGGER b BEFORE INSERT ON calls BEGIN SELECT RAISE(ABORT, 'keys or triggers'); END`,
		upkeep.Usage:       `CREATE TRIGGER c BEFORE INSERT ON usage BEGIN SELECT RAISE(ABORT, 'keys or triggers'); END`,
		upkeep.Revocations: `ALTER TABLE revisions RENAME COLUMN keys TO elsewhere`,
	} {
		must.Succeed(t, engine.Write(t.Context(), store.Lazy, func(tx store.Tx) error {
			_, err := tx.Exec(store.Stmt{SQL: sql})
			return err
		}))
		h.Client().Expect("", harness.HTTP, "echo", `{}`)
		loud(task, "keys")
	}

	var files unix.Rlimit
	must.Succeed(t, unix.Prlimit(h.PID(), unix.RLIMIT_NOFILE, nil, &files))
	must.Succeed(t, unix.Prlimit(h.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Max: files.Max}, nil))
	conn := must.Get(net.Dial("tcp", strings.TrimPrefix(h.URL(), "http://")))
	defer conn.Close()
	testenv.Eventually(t, func() error {
		if !strings.Contains(h.Log(), "task=accept") {
			return errors.New("the log does not say that no connection can be accepted")
		}
		return nil
	})
	must.Succeed(t, unix.Prlimit(h.PID(), unix.RLIMIT_NOFILE, &files, nil))
	loud(upkeep.Accept, "too many open files")
}
