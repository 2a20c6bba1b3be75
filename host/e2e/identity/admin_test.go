package identity

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const (
	ok, created = http.StatusOK, http.StatusCreated
	who         = `{"do":"who","provider":"a"}`
)

func TestTheAdminAPI(t *testing.T) {
	t.Parallel()
	hcl := adminBlock + harness.Fixture("a") + harness.Fixture("shared", "per_tenant = false") + harness.Trusted +
		harness.Shop(t, "shop", "", `capability "shop_label" { approval = true }`)
	h := harness.Start(t, hcl)
	admin := h.Admin()

	t.Run("ATenantsLife", func(t *testing.T) {
		made := admin.Expect(created, put, "/tenants/acme", "\ufeff"+`{"allow":["echo/a"],"quota":"2/Day","rate_limit":"90 / min","credentials":{"a":{"token":"first-secret"}}}`, "If-None-Match", "*")
		etag := made.Header.Get("ETag")
		same(t, "the tenant", data[manage.Tenant](t, made), manage.Tenant{Name: "acme", Source: "stored", ETag: etag,
			Settings: manage.Settings{Allow: []string{"echo/a"}, Quota: "2/day", RateLimit: "90/m"}, CredentialNames: map[string][]string{"a": {"token"}}})
		c := admin.NewClient(`{"tenant":"acme","name":"theirs","expires":"30d"}`)
		has(t, c.Expect("", harness.HTTP, "echo", who).Result, `"||*`)
		c.Expect("", harness.HTTP, "echo", `{}`)
		c.Expect(call.QuotaExceeded, harness.HTTP, "echo", `{}`)

		// What was read can be sent back, and then changes nothing.
		read := string(data[json.RawMessage](t, admin.Expect(ok, get, "/tenants/acme", "")))
		same(t, "the ETag after no change", admin.Expect(ok, put, "/tenants/acme", read, "If-Match", "W/"+etag).Header.Get("ETag"), etag)
		admin.Expect(http.StatusPreconditionFailed, put, "/tenants/acme", read, "If-None-Match", "*")
		var won atomic.Int64
		var editors sync.WaitGroup
		for i := range 8 {
			editors.Go(func() {
				if must.Get(admin.Do(put, "/tenants/acme", fmt.Sprintf(`{"allow":["echo/a"],"quota":"%d/day"}`, 10+i), "If-Match", etag)).Status == ok {
					won.Add(1)
				}
			})
		}
		editors.Wait()
		same(t, "editors of one version who succeeded", won.Load(), 1)
		admin.Expect(http.StatusPreconditionFailed, remove, "/tenants/acme", "", "If-Match", etag)
		has(t, c.Expect("", harness.HTTP, "echo", who).Result, `"||*`)

		h.Run("backup", "copy.db")
		lacks(t, must.Read(t, h.Dir, "copy.db")+h.Log()+h.Run("audit", "export")+h.Run("tenant", "show", "acme")+read, "first-secret", strings.TrimSpace(must.Read(t, h.DataDir, manage.KeyFile)))
		admin.Expect(ok, put, "/tenants/acme", `{"allow":["echo/a"],"credentials":{"a":{}}}`)
		has(t, c.Expect("", harness.HTTP, "echo", who).Result, `"||"`)

		admin.Expect(ok, remove, "/tenants/acme", "")
		c.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
		admin.Expect(http.StatusNotFound, get, "/tenants/acme", "")
		has(t, admin.Expect(http.StatusConflict, put, "/tenants/acme", `{}`).Body, "would inherit")
		has(t, admin.Expect(ok, get, "/keys?tenant=acme", "").Body, `"state":"revoked"`)
		h.Settle()
		var changes []string
		for _, e := range slices.Concat(items[audit.Entry](t, admin, "/calls?tenant=acme&status=tenant"), items[audit.Entry](t, admin, "/calls?tenant=acme&status=key")) {
			changes = append(changes, e.Outcome)
			has(t, e.Transport+" "+e.KeyID, "admin_api key_")
		}
		same(t, "the call log", changes, strings.Fields("tenant_deleted tenant_changed tenant_changed tenant_created key_revoked key_created"))
		h.Run("audit", "verify")
	})

	t.Run("BadInputSaysWhatIsWrong", func(t *testing.T) {
		for _, c := range []struct {
			status                   int
			method, path, body, want string
		}{
			{400, put, "/tenants/Acme", `{}`, "1 to 64 of a-z"},
			{400, put, "/tenants/a%00b", `{}`, "1 to 64 of a-z"},
			{404, remove, "/tenants/a%00b", "", "no tenant"},
			{400, put, "/tenants/x", `{"alow":["*"],"quota":"ten"}`, `did you mean \"allow\"`},
			{400, put, "/tenants/x", `{"allow":["echo"]}`, `did you mean \"echo/*\"`},
			{400, put, "/tenants/x", `{"allow":["*/nobody"]}`, "no plugin block"},
			{400, put, "/tenants/x", `{"allow":"*"}`, "expected a list"},
			{400, put, "/tenants/x", `{"allow":[],"allow":["*"]}`, "each field once"},
			{400, put, "/tenants/x", `{"redact":["$.card"]}`, "card.number"},
			{400, put, "/tenants/x", `{"replay_window":"30d"}`, "ledger.retention"},
			{400, put, "/tenants/x", `{"name":"y"}`, "cannot be renamed"},
			{400, put, "/tenants/x", `{"credentials":{"a":"hush"}}`, "credentials.a"},
			{400, put, "/tenants/x", `{"credentials":{"shared":{"token":"hush"}}}`, "per_tenant"},
			{400, put, "/tenants/x", "", "a JSON object"},
			{413, put, "/tenants/x", `{"groups":["` + strings.Repeat("g", 70<<10) + `"]}`, "64 KiB"},
			{412, put, "/tenants/x", `{}`, "has changed or gone"},
			{409, put, "/tenants/default", `{}`, "configuration file"},
			{409, remove, "/tenants/default", "", "configuration file"},
			{400, post, "/keys", `{"tenant":"default","alow":["echo/a"]}`, `\"alow\" is not a field`},
			{400, post, "/keys", `{"tenant":"default","allow":"echo/a"}`, "wrong type"},
			{400, post, "/keys", `{"tenant":"default","allow":["Echo/a"]}`, "lower case"},
			{400, post, "/keys", `{"tenant":"default","expires":"2020-01-01T00:00:00Z"}`, "yet to come"},
			{400, post, "/keys", `{"name":"no tenant is no admin"}`, "either a tenant"},
			{400, post, "/keys", `{"role":"root"}`, "viewer, approver or admin"},
			{404, post, "/keys", `{"tenant":"nobody"}`, "no tenant"},
			{404, remove, "/keys/zsk_hush", "", "no key has that id"},
			{400, get, "/usage?group_by=day&tenat=x", "", "key or subject"},
			{400, get, "/usage?tenant=", "", "name is empty"},
			{400, get, "/calls?tenant=", "", "name is empty"},
			{404, get, "/usage?tenant=Default", "", `no tenant \"Default\"`},
			{404, get, "/executions?tenant=nobody", "", "no tenant"},
			{404, get, "/keys?tenant=a%00b", "", "no tenant"},
			{400, put, "/tenants/x", `{"groups":[""]}`, "groups: item 1"},
			{405, post, "/usage", "", "only GET"},
		} {
			var header []string
			if c.status == 412 {
				header = []string{"If-Match", "*"}
			}
			body := admin.Expect(c.status, c.method, c.path, c.body, header...).Body
			has(t, body, c.want, `"error_code":"`, `"request_id":"req_`)
			lacks(t, body, "hush")
		}
		admin.Expect(http.StatusNotFound, get, "/tenants/x", "")
	})

	t.Run("ApprovalsAndUnknownActions", func(t *testing.T) {
		c := h.Client()
		const label = `{"order":"%s","invocation_id":"%[1]s"}`
		first := c.Expect(call.ApprovalRequired, harness.HTTP, "shop_label", fmt.Sprintf(label, "one"), subject, "ann").Approval.ID
		second := c.Expect(call.ApprovalRequired, harness.HTTP, "shop_label", fmt.Sprintf(label, "two")).Approval.ID
		has(t, admin.Expect(ok, get, "/approvals?limit=1", "").Body, `"subject":"ann"`, `"arguments":{"order":"one"}`, `"next_cursor":"`+first)
		admin.Expect(ok, post, "/approvals/"+first+"/approve", "")
		admin.Expect(http.StatusConflict, post, "/approvals/"+first+"/deny", `{"reason":"late"}`)
		admin.Expect(http.StatusBadRequest, post, "/approvals/"+second+"/deny", `{}`)
		admin.Expect(ok, post, "/approvals/"+second+"/deny", `{"reason":"too much"}`)
		c.Expect("", harness.HTTP, "shop_label", fmt.Sprintf(label, "one"), subject, "ann")
		has(t, c.Expect(call.ApprovalDenied, harness.HTTP, "shop_label", fmt.Sprintf(label, "two")).Message, "too much")

		lost := c.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", `{"order":"lost","do":"fail","invocation_id":"lost"}`).Execution.ID
		h.Settle()
		for _, path := range []string{"/executions/unresolved", "/executions?status=unknown", "/executions/" + lost, "/calls/" + lost, "/calls?provider=shop"} {
			has(t, admin.Expect(ok, get, path, "").Body, lost, `"tenant":"default"`)
		}
		admin.Expect(ok, post, "/executions/"+lost+"/resolve", `{"outcome":"not_run"}`)
		admin.Expect(http.StatusConflict, post, "/executions/"+lost+"/resolve", `{"outcome":"ran"}`)
		has(t, admin.Expect(ok, get, "/usage?tenant=default&group_by=subject", "").Body, `"subject":"ann"`)
		has(t, admin.Expect(ok, get, "/providers/shop", "").Body, `"state":"running"`)
	})

	t.Run("TheCommands", func(t *testing.T) {
		h.Write("secrets.json", "\ufeff{\"a\": {\"token\": \"from-a-file\"}}\r\n")
		h.Run("tenant", "create", "typed", "--allow", "echo/a", "--quota", "5/day", "--group", "A, B", "--credentials", "secrets.json")
		has(t, h.Try("tenant", "create", "typed").Stderr, "already exists")
		has(t, h.Run("tenant", "set", "typed", "--quota", "none", "--rate-limit", "1/2s", "--json"), `"echo/a"`, `"1/2s"`, `"A, B"`, `"token"`)
		c := h.NewClient("typed")
		has(t, c.Expect("", harness.HTTP, "echo", who).Result, `"||*`)
		has(t, h.Run("tenant", "list"), "default", "file", "typed", "stored")

		// A block in the file wins for as long as it is there.
		h.Reconfigure(hcl + `tenant "typed" {}`)
		c.Expect(call.NotFound, harness.HTTP, "echo", `{}`)
		has(t, h.Try("tenant", "delete", "typed").Stderr, "configuration file")
		h.Reconfigure(hcl)
		has(t, harness.Get[json.RawMessage](c, "/v1/me"), "echo/a")
		h.Run("tenant", "delete", "typed")
		awaitStatus(c, http.StatusUnauthorized)
		same(t, "the exit code for a key with a bad pattern", h.Try("key", "create", "--tenant", "default", "--allow", "echo").Code, 2)
		narrower(h, "--allow", "").Expect(call.NotFound, harness.HTTP, "echo", `{}`)
	})

	t.Run("NamesThatStandForNothing", func(t *testing.T) {
		const grants = `"allow":["ecko/*","shop_refund/*","shop_*/shop"],"allow_actions":["echo/a","*/shop"]`
		want := []string{
			`allow: no plugin offers "ecko"; did you mean "echo"?`,
			`allow: the effect of "shop_refund" is action, so this grants nothing; move it to allow_actions`,
			`allow_actions: the effect of "echo" is query, so this grants nothing; move it to allow`,
		}
		made := admin.Expect(created, put, "/tenants/hasty", "{"+grants+"}")
		for _, r := range []harness.Response{
			made, admin.Expect(ok, get, "/tenants/hasty", ""), admin.Expect(ok, put, "/tenants/hasty", string(data[json.RawMessage](t, made))),
			admin.Expect(created, post, "/keys", `{"tenant":"hasty",`+grants+"}"),
		} {
			same(t, "the warnings", data[struct{ Warnings []string }](t, r).Warnings, want)
		}
		has(t, h.Try("tenant", "set", "hasty", "--quota", "1/day").Stderr, want...)
		has(t, h.Try("key", "create", "--tenant", "hasty", "--allow", "ecko/*").Stderr, want[0])
		has(t, h.Try("usage", "--tenant", "Hasty").Stderr, `no tenant "Hasty"`)
		for _, command := range [][]string{{"usage", "--tenant"}, {"usage", "--month"}, {"calls", "--tenant"}, {"sign-in", "list", "--tenant"}} {
			got := h.Try(append(command, "")...)
			has(t, got.Stderr, "warning: "+command[len(command)-1]+" is empty")
			same(t, "the exit code with an empty filter", got.Code, 0)
		}

		// A script's unset variable must not give one customer everyone's calls.
		for name, code := range map[string]int{"": 2, "Hasty": 1} {
			got := h.Try("audit", "export", "--tenant", name)
			same(t, "the exit code and output of an export for "+name, []any{got.Code, got.Stdout}, []any{code, ""})
		}
		h.Run("tenant", "delete", "hasty")
		h.Settle()
		has(t, h.Run("audit", "export", "--tenant", "hasty"), "tenant_deleted")
	})

	t.Run("FiftyCustomersByTheExampleScript", func(t *testing.T) {
		testenv.Program(t, "curl")
		testenv.Program(t, "jq")
		script := func(args ...string) (string, error) {
			cmd := exec.CommandContext(t.Context(), testenv.Program(t, "sh"), append([]string{filepath.Join(harness.Root(), "examples", "admin", "customers.sh")}, args...)...)
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "CAPHOST_ADMIN_URL=" + admin.URL, "CAPHOST_ADMIN_KEY=" + admin.Key}
			out, err := cmd.CombinedOutput()
			return string(out), err
		}
		keys, err := script("create")
		if err != nil || strings.Count(keys, "\tzsk_") != 50 {
			t.Fatalf("%v: %s", err, keys)
		}
		var want strings.Builder
		for i, line := range slices.Collect(strings.Lines(keys)) {
			name, key, _ := strings.Cut(strings.TrimSpace(line), "\t")
			for range i % 3 {
				harness.Client{Host: h, Key: key}.Expect("", harness.HTTP, "echo", `{}`)
			}
			fmt.Fprintf(&want, "%s\t%d\t10000/month\n", name, i%3)
		}
		h.Settle()
		same(t, "the month's usage", must.Get(script("usage")), want.String())
		if out, err := script("create"); err == nil || !strings.Contains(out, "already exists") {
			t.Errorf("a second run: %v: %s", err, out)
		}
		for path, least := range map[string]int{"/tenants": 51, "/keys": 52, "/calls": 49, "/executions": 49} {
			var paged []json.RawMessage
			for cursor := "?limit=7"; cursor != "?limit=7&cursor="; {
				page := data[struct {
					Items []json.RawMessage
					Next  string `json:"next_cursor"`
				}](t, admin.Expect(ok, get, path+cursor, ""))
				paged, cursor = append(paged, page.Items...), "?limit=7&cursor="+url.QueryEscape(page.Next)
			}
			if whole := items[json.RawMessage](t, admin, path+"?limit=1000"); len(whole) < least || fmt.Sprintf("%s", whole) != fmt.Sprintf("%s", paged) {
				t.Errorf("%s has %d items, and its pages %d", path, len(whole), len(paged))
			}
		}
	})

	t.Run("TheOpenAPIConnectorServesIt", func(t *testing.T) {
		example := harness.Snippets(t, "admin-api.md", "hcl")[0]
		front := harness.Start(t, strings.ReplaceAll(example, "http://127.0.0.1:8081", admin.URL)+harness.Trusted, "ADMIN_KEY="+admin.Key)
		p := front.AwaitProvider("admin", func(p status.Provider) bool { return p.Available })
		same(t, "its tools, and those skipped", []int{len(p.Capabilities), len(p.Skipped)}, []int{len(routes["adminapi"]) - 1, 0})
		c := front.Client()
		c.Expect("", harness.MCP202511, "admin_put_tenant", `{"invocation_id":"1","name":"by-tool","body":{"allow":["*"],"quota":"7/day"}}`)
		made := c.Expect("", harness.MCP202511, "admin_create_key", `{"invocation_id":"2","body":{"tenant":"by-tool"}}`).Result
		_, rest, _ := strings.Cut(string(made), `"secret":"`)
		harness.Client{Host: h, Key: rest[:strings.IndexByte(rest, '"')]}.Expect("", harness.HTTP, "echo", `{}`)
		has(t, c.Expect("", harness.MCP202511, "admin_get_tenant", `{"name":"by-tool"}`).Result, "7/day")
		for _, list := range strings.Fields("list_tenants list_keys list_approvals list_executions list_unresolved list_calls get_usage list_providers") {
			has(t, c.Expect("", harness.HTTP, "admin_"+list, `{}`).Result, `"items"`)
		}
	})
}

func TestStoredTenantsMoveToPostgreSQLAndReachEveryHost(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t).Database(t)
	hcl := adminBlock + harness.Fixture("a")
	first := harness.Start(t, hcl)
	first.Admin().Expect(created, put, "/tenants/acme", `{"allow":["*"],"credentials":{"a":{"token":"a-secret"}}}`)
	c := first.Admin().NewClient(`{"tenant":"acme","allow":["echo/*"]}`)
	first.Stop()
	hcl += fmt.Sprintf("ledger { url = %q }\n", database) + natstest.Start(t, 1).Block()
	first.Write("plugins.hcl", hcl)
	first.Run("migrate")
	first.Start()
	has(t, c.Expect("", harness.HTTP, "echo", who).Result, `"||*`)

	// A host that lacks the key never calls without the credentials, and says why.
	second := harness.Start(t, hcl)
	there, admin := harness.Client{Host: second, Key: c.Key}, first.Admin()
	there.Expect(call.NotFound, harness.HTTP, "echo", who)
	has(t, second.Run("status"), "acme", "admin.credentials_key")
	other := harness.Admin{Host: second, URL: second.Status().AdminURL, Key: admin.Key}
	has(t, other.Expect(http.StatusConflict, put, "/tenants/acme", `{"credentials":{"a":{"token":"x"}}}`).Body, "admin.credentials_key")
	withKey := func(key string) string {
		return strings.Replace(hcl, adminBlock, fmt.Sprintf("admin {\n listen = \"127.0.0.1:0\"\n credentials_key = %q\n}\n", key), 1)
	}
	second.Reconfigure(withKey(strings.Repeat("wrong", 8)))
	there.Expect(call.NotFound, harness.HTTP, "echo", who)
	second.Reconfigure(withKey(must.Read(t, first.DataDir, manage.KeyFile)))
	has(t, there.Expect("", harness.HTTP, "echo", who).Result, `"||*`)

	// Changes made on both hosts at once all arrive on both.
	var editors sync.WaitGroup
	for i, a := range []harness.Admin{admin, other, admin, other} {
		editors.Go(func() {
			for n := range 5 {
				a.Expect(created, put, fmt.Sprintf("/tenants/t%d-%d", i, n), `{"quota":"9/day"}`)
			}
		})
	}
	editors.Wait()
	for _, h := range []*harness.Host{first, second} {
		h.Await(func(status.Host) bool {
			return strings.Count(string(must.Get(harness.Admin{Host: h, URL: h.Status().AdminURL + "/metrics?", Key: admin.Key}.Do(get, "", "")).Body), "caphost_quota_limit_units{") == 20
		})
	}
	// A new customer's first call may reach a host that has not polled since.
	for n := range 3 {
		admin.Expect(created, put, fmt.Sprint("/tenants/new-", n), `{"allow":["*"]}`)
		harness.Client{Host: second, Key: admin.NewClient(fmt.Sprintf(`{"tenant":"new-%d"}`, n)).Key}.Expect("", harness.HTTP, "echo", `{}`)
	}
	admin.Expect(ok, remove, "/tenants/acme", "")
	awaitStatus(there, http.StatusUnauthorized)
	first.Settle()
	same(t, "the changes in the log", len(items[audit.Entry](t, other, "/calls?status=tenant")), 25)
	first.Run("audit", "verify")
}
