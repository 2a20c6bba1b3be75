package console_test

import (
	"net/http"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
)

func TestARemovedTenantsKeysAreNotActive(t *testing.T) {
	t.Parallel()
	const config, leaver = adminBlock + harness.Everyone, `tenant "leaver" { allow = ["*"] }`
	h := harness.Start(t, config+leaver)
	h.NewClient("leaver")
	o := signedIn(t, h, adminKey(h))
	for _, step := range [][2]string{{config, "orphaned"}, {config + leaver, "active"}} {
		h.Reconfigure(step[0])
		state := step[1]
		o.shows("/keys?q=leaver", state+" leaver", "Revoke")
		if err := has(h.Run("key", "list")+string(h.Admin().Expect(http.StatusOK, http.MethodGet, "/keys?tenant=leaver", "").Body), "  "+state, `"state":"`+state+`"`); err != nil {
			t.Error(err)
		}
	}
}
