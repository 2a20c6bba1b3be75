package adminapi

import (
	"net/http"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/rest"
)

type key struct {
	access.Key
	State string `json:"state" enum:"active,expired,revoked,orphaned" doc:"Whether it can be used. An orphaned key's tenant has been removed."`
}

func shown(k access.Key) key { return key{k, k.State(time.Now())} }

type newKey struct {
	key
	Secret   string   `json:"secret" doc:"The key itself. Only its hash is stored, so it cannot be read again."`
	Warnings []string `json:"warnings,omitempty" doc:"Its patterns that grant nothing now, as a misspelt one does."`
}

func (a *API) keys(r *request) error {
	size := r.query.PageSize()
	if err := r.query.Err(); err != nil {
		return err
	}
	found, err := a.Store.KeyPage(r.Context(), r.word("tenant"), r.word("cursor"), size+1)
	hasTenant := a.HasTenant(r.Context())
	listed := each(found, func(k access.Key) key { return key{k, k.StateAmong(hasTenant, time.Now())} })
	return send(r, rest.Paged(listed, size, func(k key) string { return k.ID }), err)
}

func (a *API) createKey(r *request) error {
	wanted, err := read[manage.KeyRequest](r)
	if err != nil {
		return err
	}
	made, secret, err := a.CreateKey(r.Context(), wanted, r.by)
	if err != nil {
		return err
	}
	return rest.SendData(r.w, http.StatusCreated, newKey{shown(made), secret, a.Warnings(r.Context(), made.Allow, made.AllowActions)})
}

func (a *API) revokeKey(r *request) error {
	revoked, err := a.RevokeKey(r.Context(), r.PathValue("id"), r.by)
	return send(r, shown(revoked), err)
}

func each[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
