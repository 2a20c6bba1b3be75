package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

func TestTwoHostsShareASignInAndSayWhenTheLedgerIsUnavailable(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	config := adminBlock + harness.Everyone + harness.Fixture("first") + fmt.Sprintf("ledger { url = %q }", server.Database(t))
	one := harness.Start(t, config)
	two := harness.Start(t, config)
	o := signedIn(t, one, adminKey(one))
	request := one.Client().Expect("", harness.HTTP, "echo", `{}`).RequestID
	one.Settle()

	o.url = two.Status().AdminURL
	o.shows("/", "on all 2 hosts", "Calls 1 Failed 0")
	for _, path := range []string{"/providers", "/calls", "/calls/" + request, "/usage"} {
		o.shows(path, "first")
	}
	o.shows("/keys", "key_created")

	server.Stop()
	o.shows("/", "The ledger is unavailable", "first running –")
	o.shows("/providers/first", "Restarts 0")
	o.expect(http.StatusServiceUnavailable, "/calls", nil)
	o.expect(http.StatusServiceUnavailable, "/keys", url.Values{"tenant": {"default"}})
	stranger(t, two).expect(http.StatusUnauthorized, "/", nil)
	if err := has(o.send("/metrics", nil).body, "caphost_ledger_up 0"); err != nil {
		t.Error(err)
	}
}
