package httpapi

import (
	"net/http"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/web"
)

type identity struct {
	Tenant string `json:"tenant" doc:"Whose calls these are."`
	KeyID  string `json:"key_id" doc:"The key, or for a signed-in person the sign-in."`
	call.Subject
	Allow        []string          `json:"allow" doc:"Patterns of the queries that this caller is granted."`
	AllowActions []string          `json:"allow_actions" doc:"Patterns of the actions that it is granted."`
	Quota        *access.Allowance `json:"quota,omitzero" doc:"The tenant's, if it has one."`
}

func (a *API) me(w *web.Writer, r *http.Request, caller access.Principal) error {
	me := identity{Tenant: caller.Tenant.Name, KeyID: caller.Credential(), Subject: caller.Subject}
	me.Allow, me.AllowActions = caller.Grants().Patterns()
	if quota := caller.Tenant.Quota; quota.Units > 0 {
		period, end := quota.Period(time.Now())
		used, err := a.Store.QuotaUsed(r.Context(), me.Tenant, period)
		if err != nil {
			return err
		}
		me.Quota = new(quota.Allowance(used, end))
	}
	return rest.SendData(w, http.StatusOK, me)
}
