package release

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"testing"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// retried are calls whose ids the release spent. Each has its arguments as they
// were sent, and as a retry may spell them.
var retried = []struct {
	id, first, again string
	code             call.Code
}{
	{"plain", `"text":"é 汉字 <&>"`, `"text":"\u00e9 汉字 \u003c&>"`, ""},
	{"number", `"millis":1.0e2,"text":"n"`, `"text":"n","millis":100`, ""},
	{"failed-over", `"do":"a:fail"`, `"do":"a:fail"`, ""},
	{"cached", `"do":"a:fail","provider":"b"`, `"provider":"b","do":"a:fail"`, ""},
	{"parent", `"do":"a:children"`, `"do":"a:children"`, ""},
	{"failed", `"do":"fail"`, `"do":"fail"`, call.ProviderFailed},
}

func withID(id, members string) string { return fmt.Sprintf(`{"invocation_id":%q,%s}`, id, members) }

type stored struct {
	Execution call.Execution
	Result    json.RawMessage
}

// addTotal gives an execution the field that the release lacks, as it reads today.
func addTotal(e *call.Execution) { e.Usage.TotalUnits = e.Usage.Units }

func TestReleasedDataFolderOpensWhole(t *testing.T) {
	t.Parallel()
	h := harness.NewReleased(t, harness.Fixture("a", `calls = ["echo/b"]`)+harness.Fixture("b", `cache_ttl = "1h"`, "units = 3")+harness.Everyone+`
server { call_timeout = "5m" }
tenant "metered" {
  allow = ["echo/a"]
  quota = "3/month"
}`)
	h.Start()
	c, metered := h.Client(), h.NewClient("metered")
	records := map[string]stored{}
	for i, r := range retried {
		c.Expect(r.code, harness.Transports[i%len(harness.Transports)], "echo", withID(r.id, r.first))
		record := harness.Get[stored](c, "/v1/executions/"+r.id)
		addTotal(&record.Execution)
		records[r.id] = record
	}
	c.Expect(call.InvalidArgument, harness.HTTP, "echo", `{"text":[]}`)
	metered.Expect("", harness.HTTP, "echo", `{}`)
	revoked := must.Decode[struct{ ID, Key string }](t, h.Run("key", "create", "--tenant", "default", "--name", "old", "--expires", "30d", "--json"))
	h.Run("key", "revoke", revoked.ID)
	keys, before := listKeys(h), c.Books()
	for i := range before.Executions {
		addTotal(&before.Executions[i])
	}
	h.Stop()

	// It is killed with a call running, and with events that no consumer has stored.
	env := h.Env
	h.Env = append(slices.Clone(env), "CAPHOST_NATS__CONSUMERS=false")
	h.Start()
	metered.Expect("", harness.HTTP, "echo", `{}`)
	held := withID("interrupted", `"do":"hold"`)
	c.KillDuring("a", held)
	ran := len(h.Journal("a")) + len(h.Journal("b"))

	h.Program, h.Env = harness.Caphost(t), env
	h.Start()
	after := c.Books()
	if len(after.Executions) != len(before.Executions)+1 || after.Executions[0].Status != call.Unknown || !reflect.DeepEqual(after.Executions[1:], before.Executions) {
		t.Errorf("the executions are\n%+v\nand before the interrupted one they were\n%+v", after.Executions, before.Executions)
	}
	if old := slices.DeleteFunc(after.Calls, func(e audit.Entry) bool { return e.InvocationID == "interrupted" }); !reflect.DeepEqual(old, before.Calls) {
		t.Errorf("the call log is\n%+v\nand was\n%+v", old, before.Calls)
	}
	for _, r := range retried {
		if got := harness.Get[stored](c, "/v1/executions/"+r.id); !reflect.DeepEqual(got, records[r.id]) {
			t.Errorf("%s reads as %+v, and did as %+v", r.id, got, records[r.id])
		}
		c.Expect(call.DuplicateInvocation, harness.HTTP, "echo", withID(r.id, r.again))
		c.Expect(call.InvocationConflict, harness.HTTP, "echo", withID(r.id, `"text":"other"`))
	}
	c.Expect(call.OutcomeUnknown, harness.HTTP, "echo", held)
	if again := len(h.Journal("a")) + len(h.Journal("b")) - ran; again != 0 {
		t.Errorf("%d calls ran again", again)
	}

	metered.Expect("", harness.HTTP, "echo", `{}`)
	metered.Expect(call.QuotaExceeded, harness.HTTP, "echo", `{}`)
	if b := metered.Books(); len(b.Executions) != 3 {
		t.Errorf("the tenant with a quota of 3 has %+v", b.Executions)
	}

	if got := listKeys(h); !slices.Equal(got, keys) || len(keys) < 3 {
		t.Errorf("the keys are %+v, and were %+v", got, keys)
	}
	if r, err := (harness.Client{Host: h, Key: revoked.Key}).Do(http.MethodGet, "/v1/usage", ""); err != nil || r.Status != http.StatusUnauthorized {
		t.Errorf("a revoked key got %d (error: %v)", r.Status, err)
	}
	h.Run("audit", "verify")
}

// listedKey is what the release says of a key.
type listedKey struct {
	ID, Tenant, Name string
	CreatedAt        string `json:"created_at"`
	ExpiresAt        string `json:"expires_at"`
	RevokedAt        string `json:"revoked_at"`
}

func listKeys(h *harness.Host) []listedKey {
	return must.Decode[[]listedKey](h.T, h.Run("key", "list", "--json"))
}
