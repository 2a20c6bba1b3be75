// Package formats holds each release to the data that earlier ones stored.
// Each folder in testdata is one stored format: a data folder as a killed host
// left it, the same moved to PostgreSQL, and what a host answered from them.
package formats

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestStoredDataOpensWhole(t *testing.T) {
	if *record != "" {
		t.Run("record", recordFormat)
	}
	formats, _ := filepath.Glob("testdata/*")
	if len(formats) == 0 {
		t.Fatal("no format is recorded")
	}
	for _, format := range formats {
		t.Run(filepath.Base(format)+"/embedded", func(t *testing.T) {
			t.Parallel()
			check(t, restore(t, format), format)
		})
		t.Run(filepath.Base(format)+"/postgres", func(t *testing.T) {
			t.Parallel()
			url := pgtest.Start(t).Database(t)
			if out, err := exec.Command(testenv.Program(t, "psql"), "-q", "-v", "ON_ERROR_STOP=1", "-f", filepath.Join(format, "postgres.sql"), url).CombinedOutput(); err != nil {
				t.Fatalf("restoring the dump: %v\n%s", err, out)
			}
			check(t, restore(t, format, "CAPHOST_LEDGER__URL="+url), format)
		})
	}
}

// restore returns an installation with a format's configuration and data folder.
func restore(t *testing.T, format string, env ...string) *harness.Host {
	h := install(t, must.Read(t, format, "plugins.hcl"), false, env...)
	archive, err := zip.OpenReader(filepath.Join(format, "data.zip"))
	must.Succeed(t, err)
	defer func() { _ = archive.Close() }()
	must.Succeed(t, os.CopyFS(h.DataDir, archive))
	return h
}

// answers returns what a host says of its stored data, by the question asked.
func answers(t *testing.T, h *harness.Host) map[string]any {
	h.Start()
	h.Settle()
	all := map[string]any{}
	for _, path := range []string{"/v1/executions", "/v1/calls", "/v1/usage", "/v1/executions/plain", "/v1/executions/failed-over", "/v1/executions/uncounted"} {
		all[path] = harness.Get[any](h.Client(), path)
	}
	var keys any
	must.Succeed(t, json.Unmarshal([]byte(h.Run("key", "list", "--json")), &keys))
	if all["key list"] = keys; hasCustomer(h) {
		customerAnswers(h, all)
	}
	return all
}

func check(t *testing.T, h *harness.Host, format string) {
	var want map[string]any
	must.Succeed(t, json.Unmarshal([]byte(must.Read(t, format, "answers.json")), &want))
	holds(t, "", answers(t, h), want)

	client := h.Client()
	client.Expect(call.DuplicateInvocation, harness.HTTP, "echo", plainCall)
	client.Expect(call.OutcomeUnknown, harness.HTTP, "echo", heldCall)
	client.Expect(call.ProviderUnavailable, harness.HTTP, "echo", `{"provider":"gone"}`)
	client.Expect("", harness.HTTP, "echo", `{"invocation_id":"new"}`)
	if r, err := clientWith(h, "revoked.key").Do(http.MethodGet, "/v1/usage", ""); err != nil || r.Status != http.StatusUnauthorized {
		t.Errorf("a revoked key got %d (error: %v)", r.Status, err)
	}
	if client.Books(); hasCustomer(h) {
		checkCustomer(t, h)
	}
	h.Run("audit", "verify")
}

// holds reports whatever of want is not in got, which may have gained fields.
func holds(t *testing.T, path string, got, want any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for name, value := range want {
			// An interrupted call ends when the data is next opened.
			if want["status"] != "unknown" || name != "finished_at" && name != "duration_ms" {
				holds(t, path+" "+name, object[name], value)
			}
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			t.Errorf("%s has %d items, and had %d", path, len(items), len(want))
			return
		}
		for i := range want {
			holds(t, fmt.Sprint(path, " ", i), items[i], want[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %v, and was %v", path, got, want)
		}
	}
}
