package neighbours

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

// replay has a tenant of its own put each load on the host, until its key is revoked.
func replay(t *testing.T, h *harness.Host, loads ...load) {
	h.Start()
	b, calls := h.NewClient("b"), int64(0)
	for i, l := range loads {
		by := watch(b)
		tenant := fmt.Sprint("a", i)
		key := must.Decode[struct{ ID, Key string }](t, h.Run("key", "create", "--tenant", tenant, "--json"))
		a := harness.Client{Host: h, Key: key.Key}
		r := l.start(a)
		h.Await(func(status.Host) bool { return r.seen()[l.want] >= min(l.connections/4, 16) || t.Failed() })
		h.Run("key", "revoke", key.ID)
		time.Sleep(2 * time.Second) // That is the promise.
		if answer, err := a.Do(http.MethodGet, "/v1/usage", ""); err != nil || answer.Status != http.StatusUnauthorized {
			t.Errorf("%s: a revoked key got %d, %v", l.name, answer.Status, err)
		}
		by.served(6)
		r.stop()
		by.stop()
		calls += by.calls.Load()
		for outcome := range r.seen() {
			if !slices.Contains(append(strings.Fields(l.may), l.want, "unauthenticated"), outcome) {
				t.Errorf("%s: a got %v", l.name, r.seen())
			}
		}
		unharmed(h)
		count := map[call.Status]int{}
		for _, e := range h.NewClient(tenant).Books().Executions {
			count[e.Status]++
		}
		if count[call.Unknown] > 0 || l.path != "" && count[call.Succeeded] < r.seen()[ok] {
			t.Errorf("%s: a was told %v, and the ledger has %v", l.name, r.seen(), count)
		}
		if t.Failed() {
			t.Fatalf("during %s", l.name)
		}
	}
	if recorded := int64(len(b.Books().Executions)); recorded != calls {
		t.Errorf("b made %d calls, and the ledger has %d", calls, recorded)
	}
}

func TestNoTenantHurtsAnother(t *testing.T) { replay(t, newHost(t, ""), loads...) }

func TestNoTenantHurtsAnotherOnPostgreSQL(t *testing.T) {
	h := newHost(t, "", "CAPHOST_LEDGER__URL="+pgtest.Start(t).Database(t))
	replay(t, h, readsBack, megabytes, badCallers)
}

func TestALargeResultIsStoredOnceAndArrivesWhole(t *testing.T) {
	t.Parallel()
	h := newHost(t, bulk(t, "parent", `calls = ["make/bulk"]`)+`tenant "c" {
  allow         = ["*"]
  replay_window = "1h"
}`)
	h.Start()
	c := h.NewClient("c")
	// Its length is prime, so the pieces end at every place in it.
	const text, size, file = "é\"\\\n☃😀<", 13 * 300_000, 300_000
	want := sha256.Sum256([]byte(strings.Repeat(text, size/len(text))))
	check := func(how string, result []byte) {
		if got := must.Decode[struct{ Text string }](t, result).Text; sha256.Sum256([]byte(got)) != want {
			t.Errorf("%s gave %d bytes that are not the result", how, len(got))
		}
	}
	arguments := func(more string) string {
		return fmt.Sprintf(`{%s,"text":%s,"size":%d,"file":%d}`, more, must.Get(json.Marshal(text)), size, file)
	}
	check("a child", c.Expect("", harness.HTTP, "make", arguments(`"provider":"parent","child":true`)).Result)

	first := c.Expect("", harness.HTTP, "make", arguments(`"provider":"kept","invocation_id":"once"`))
	before := disk.Used(h.DataDir)
	for range 3 {
		for _, via := range harness.Transports {
			a := c.Expect("", via, "make", arguments(`"provider":"kept"`))
			if check(string(via), a.Result); !a.Execution.Cached {
				t.Errorf("%s was no hit", via)
			}
		}
	}
	if grown := disk.Used(h.DataDir) - before; grown > size {
		t.Errorf("twelve hits wrote %d bytes", grown)
	}

	type block struct {
		Text     string
		Resource struct{ Blob []byte }
	}
	replayed := c.Expect("", harness.MCP202511, "make", arguments(`"provider":"kept","invocation_id":"once"`))
	content := must.Decode[struct{ Result struct{ Content []block } }](t, replayed.Body).Result.Content
	if len(content) != 2 || len(content[1].Resource.Blob) != file || !replayed.Execution.Replayed {
		t.Fatalf("the replay is %v", replayed)
	}
	check("MCP's text", must.Decode[struct{ Result json.RawMessage }](t, content[0].Text).Result)

	h.Stop()
	h.Start()
	read := harness.Get[struct {
		Result      json.RawMessage
		Attachments []block
	}](c, "/v1/executions/"+first.Execution.ID)
	if check("reading back", read.Result); len(read.Attachments) != 1 || len(read.Attachments[0].Resource.Blob) != file {
		t.Errorf("it was read back with %d attachments", len(read.Attachments))
	}
}

// The upstream answers late, so the host lets all in before it learns how large the results are.
func TestABurstOfLargeRepliesEndsNoPlugin(t *testing.T) {
	h := newHost(t, "")
	h.Start()
	b := watch(h.NewClient("b"))
	for i, capability := range []string{"fetch", "api_text", "remote_text"} {
		burst := load{connections: 200, path: "/v1/capabilities/" + capability, body: `{"millis":1000,"size":8000000}`}
		a := h.NewClient(fmt.Sprint("a", i))
		r := burst.start(a)
		h.Await(func(status.Host) bool { return r.seen()[ok] >= 10 || t.Failed() })
		b.served(3)
		if r.stop(); r.seen()[string(call.OutcomeUnknown)] > 0 {
			t.Errorf("%s: a got %v", capability, r.seen())
		}
		for _, e := range harness.List[call.Execution](a, "/v1/executions?status=running&limit=1000") { // They would take their time.
			go func() { _, _ = a.Do(http.MethodPost, "/v1/executions/"+e.ID+"/cancel", "") }()
		}
	}
	b.stop()
	unharmed(h)
}
