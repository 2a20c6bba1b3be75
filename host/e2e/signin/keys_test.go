package signin_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

// This test needs only Go.
func TestPastedKeys(t *testing.T) {
	t.Parallel()
	config := harness.Trusted + harness.Fixture("first") + harness.Fixture("second") + "admin { listen = \"127.0.0.1:0\" }\n"
	h := harness.Start(t, config+"oauth {}")
	console, a := h.Status().AdminURL, newApp(t, h.URL(), "App", redirect)
	newKey := func(flags ...string) string {
		return strings.TrimSpace(h.Run(append([]string{"key", "create"}, flags...)...))
	}
	challenge := func() string {
		return harness.Client{Host: h}.Expect(call.Unauthenticated, harness.MCP202511, "echo", `{}`).Header.Get("WWW-Authenticate")
	}
	equal(t, "challenge", challenge(), `Bearer resource_metadata="`+h.URL()+`/.well-known/oauth-protected-resource/v1/mcp", scope="mcp"`)
	tokens := a.withKey(h.Client().Key)
	whole := bearer(h, tokens)
	second := whole.Expect("", harness.HTTP, "echo", `{"provider":"second"}`).Execution.ID
	whole.Expect(call.InvalidArgument, harness.HTTP, "echo", `{}`, "Caphost-Subject", "someone")

	t.Run("a token is as narrow as its key, and ends with it", func(t *testing.T) {
		a := newApp(t, h.URL(), "Narrow", redirect)
		tokens := a.refresh(h.URL(), a.withKey(newKey("--tenant", "default", "--allow", "echo/first")))
		narrow := bearer(h, tokens)
		narrow.Expect("", harness.MCP202607, "echo", `{"provider":"first"}`)
		if answer := must.Get(narrow.Try(harness.HTTP, "echo", `{"provider":"second"}`)); answer.Code == "" || len(h.Journal("second")) != 1 {
			t.Errorf("it reached the other provider: %s", answer)
		}
		equal(t, "reading back", must.Get(narrow.Do(http.MethodGet, "/v1/executions/"+second, "")).Status, 404)
		h.Run("key", "revoke", harness.Get[map[string]any](narrow, "/v1/me")["key_id"].(string))
		awaitRefusal(narrow)
		a.refresh(h.URL(), tokens).is(400, "invalid_grant")
		equal(t, "sign-ins", len(list(h)), 1)
	})

	t.Run("a token opens nothing on the admin listener", func(t *testing.T) {
		v := newVisitor(t)
		for _, path := range []string{"/admin/v1/tenants", "/admin/v1/keys", "/metrics"} {
			v.send(console+path, "", "Authorization", "Bearer "+adminKey(h)).is(200)
			v.send(console+path, "", "Authorization", "Bearer "+whole.Key).is(401)
		}
		v.send(console+"/sign-in", "key="+whole.Key).is(401)
		v.send(h.URL()+"/v1/me?access_token="+whole.Key, "").is(401)
	})

	t.Run("a document on this machine is not fetched", func(t *testing.T) {
		var connections atomic.Int64
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
		server.StartTLS()
		defer server.Close()
		(&app{newVisitor(t), h.URL(), server.URL + "/client.json"}).consent().is(400, "no public address")
		equal(t, "connections", connections.Load(), 0)
	})

	t.Run("floods leave no trace", func(t *testing.T) {
		h.Settle()
		size := func() string {
			return fmt.Sprint(strings.Count(h.Run("audit", "export"), "\n"), len(h.Log()), len(list(h)))
		}
		before, v, limited := size(), newVisitor(t), 0
		for i := range 200 {
			madeUp := fmt.Sprintf("%052d", i)
			if p := v.send(h.URL()+"/oauth/register", `{"redirect_uris":["https://app.example/"]}`); p.StatusCode == 429 && p.Header.Get("Retry-After") != "" {
				limited++
			}
			v.send(h.URL()+"/oauth/token", "grant_type=refresh_token&client_id=x&refresh_token=zsr_"+madeUp).is(400, "invalid_grant")
			v.send(h.URL()+"/v1/me", "", "Authorization", "Bearer zsa_"+madeUp).is(401)
		}
		h.Settle()
		equal(t, "audit entries, log and sign-ins", size(), before)
		equal(t, "most registrations were told to wait", limited >= 80, true)
	})

	t.Run("roles", func(t *testing.T) {
		// Each of these fails harmlessly for a role that may send it.
		for rank, role := range []string{"viewer", "Approver", "admin"} {
			v := newVisitor(t)
			v.send(console+"/sign-in", "key="+newKey("--admin", "--role", role)).is(200)
			equal(t, role+" is offered to revoke", strings.Contains(v.send(console+"/sign-ins", "").is(200, "App").text, "Revoke"), rank == 2)
			for path, least := range map[string]int{"/pending/approvals/x": 1, "/pending/actions/x": 1, "/keys": 2, "/keys/x/revoke": 2, "/sign-ins/x/revoke": 2, "/try": 2} {
				equal(t, role+" is refused "+path, v.send(console+path, "a=b").StatusCode == 403, rank < least)
			}
		}
		equal(t, "a role for a tenant's key", h.Try("key", "create", "--tenant", "default", "--role", "viewer").Code, 2)
		equal(t, "an unknown role", h.Try("key", "create", "--admin", "--role", "root").Code, 2)
	})

	for _, file := range must.Get(filepath.Glob(filepath.Join(h.DataDir, "*.db*"))) {
		if stored := must.Get(os.ReadFile(file)); bytes.Contains(stored, []byte(whole.Key[4:30])) || bytes.Contains(stored, []byte(tokens.field("refresh_token")[4:30])) {
			t.Errorf("%s holds a token", file)
		}
	}

	h.Reconfigure(config)
	equal(t, "challenge", challenge(), "Bearer")
	a.send(h.URL()+"/.well-known/oauth-authorization-server", "").is(404)
	whole.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)

	// A provider that is away is shown, and holds up no key or token.
	away := httptest.NewServer(http.NotFoundHandler())
	defer away.Close()
	h.Reconfigure(config + fmt.Sprintf("oauth {}\noidc {\nissuer = %q\nclient_id = \"a\"\nclient_secret = \"b\"\n}", away.URL))
	h.Await(func(s status.Host) bool {
		return strings.Contains(fmt.Sprint(s.Upkeep), "metadata of oidc.issuer: 404")
	})
	a.consent().submit("decision", "company").is(502, "cannot be reached")
	whole.Expect("", harness.HTTP, "echo", `{}`)

	equal(t, "an unknown id", h.Try("sign-in", "revoke", "sin_none").Code, 1)
	h.Run("sign-in", "revoke", list(h, "--tenant", "default")[0].ID)
	awaitRefusal(whole)
	a.refresh(h.URL(), tokens).is(400, "invalid_grant")
}
