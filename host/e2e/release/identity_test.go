//go:build unix

package release

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

func TestAReleasedHostNeverHonoursAKeyWithLess(t *testing.T) {
	t.Parallel()
	hcl := fmt.Sprintf("ledger {\n url = %q\n lease = \"4s\"\n}\nadmin { listen = \"127.0.0.1:0\" }\n", pgtest.Start(t).Database(t)) + natstest.Start(t, 1).Block() + harness.Fixture("a") + harness.Everyone
	released := harness.NewReleased(t, hcl)
	released.Start()
	browser, old := &http.Client{Jar: must.Get(cookiejar.New(nil))}, released.Admin()
	answers := func(what string, want int) func(*http.Response, error) {
		return func(r *http.Response, err error) {
			t.Helper()
			must.Succeed(t, err)
			if _ = r.Body.Close(); r.StatusCode != want {
				t.Errorf("%s: want %d, got %d", what, want, r.StatusCode)
			}
		}
	}
	answers("signing in to the release", http.StatusOK)(browser.PostForm(old.URL+"/sign-in", url.Values{"key": {old.Key}})) //nolint:bodyclose // answers closes it.
	doomed := must.Decode[struct{ ID, Key string }](t, released.Run("key", "create", "--tenant", "default", "--json"))

	// While it serves, its keys and sign-ins hold on the new host, and all that it would get wrong is off.
	today := harness.Start(t, hcl+"tenant \"watched\" {\n allow = [\"*\"]\n record_arguments = true\n}")
	admin, whole := harness.Admin{Host: today, URL: today.Status().AdminURL, Key: old.Key}, harness.Client{Host: today, Key: released.Client().Key}
	answers("its sign-in, on an admin's page", http.StatusOK)(browser.Get(admin.URL + "/try")) //nolint:bodyclose // answers closes it.
	const narrow, viewer = `{"tenant":"default","allow":["other/*"]}`, `{"role":"viewer"}`
	admin.Expect(http.StatusConflict, http.MethodPost, "/keys", narrow)
	admin.Expect(http.StatusConflict, http.MethodPost, "/keys", viewer)
	admin.Expect(http.StatusConflict, http.MethodPut, "/tenants/acme", `{}`)
	whole.Expect(call.ProviderUnavailable, harness.HTTP, "echo", `{}`, "Caphost-Subject", "ann")
	admin.NewClient(`{"tenant":"watched"}`).Expect(call.ProviderUnavailable, harness.HTTP, "echo", `{}`)
	if shown := today.Run("status"); !strings.Contains(shown, "new narrower keys") {
		t.Errorf("status shows\n%s", shown)
	}
	// It knows nothing of the row that the new host polls, and its revocations still count.
	revoked := harness.Client{Host: today, Key: doomed.Key}
	revoked.Insist(`{}`)
	answers("revoking in the release's console", http.StatusOK)(browser.PostForm(old.URL+"/keys/"+doomed.ID+"/revoke", nil)) //nolint:bodyclose // answers closes it.
	today.Await(func(status.Host) bool { return revoked.Insist(`{}`).Code == call.Unauthenticated })

	// It cannot start on the new format, so it comes back only from a pause that outlasted its lease.
	released.Settle()
	released.Signal(syscall.SIGSTOP)
	today.Await(func(s status.Host) bool { return s.Ledger.OlderHosts == 0 })
	narrowKey, viewerKey := admin.NewClient(narrow).Key, admin.NewClient(viewer).Key
	admin.Expect(http.StatusCreated, http.MethodPut, "/tenants/acme", `{}`)
	released.Signal(syscall.SIGCONT)
	released.Await(func(s status.Host) bool { return s.Ledger.Hosts == 2 })
	for _, key := range []string{narrowKey, admin.NewClient(`{"tenant":"acme"}`).Key} {
		if a := (harness.Client{Host: released, Key: key}).Insist(`{}`); a.Code != call.Unauthenticated {
			t.Errorf("the released host answered %s", a)
		}
	}
	answers("a viewer on the release", http.StatusUnauthorized)(http.PostForm(old.URL+"/sign-in", url.Values{"key": {viewerKey}})) //nolint:bodyclose // answers closes it.
	harness.Client{Host: today, Key: narrowKey}.Expect(call.NotFound, harness.HTTP, "echo", `{}`)
	released.Stop()
	today.Settle()
	today.Run("audit", "verify")
}
