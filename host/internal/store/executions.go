package store

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// forgetStep is how many rows retention deletes at once, so that it never
// keeps a call's write waiting for long.
const forgetStep = 500

// Record implements ledger.Store.
func (s *Store) Record(ctx context.Context, tenant, id string) (*ledger.Record, error) {
	column := "invocation_id"
	if strings.HasPrefix(id, string(call.ExecutionID)) {
		column = "id"
	}
	var found *ledger.Record
	query := stmt(`SELECT request_id, key_id, transport, traceparent, digest, period, reserved, execution, result
		FROM executions WHERE tenant = ? AND `+column+` = ?`, tenant, id)
	err := s.engine.Query(ctx, query, func(row Row) error {
		r := &ledger.Record{Origin: ledger.Origin{Tenant: tenant}}
		var execution []byte
		if err := row.Scan(&r.RequestID, &r.KeyID, &r.Transport, &r.Traceparent, &r.Digest, &r.Period, &r.Reserved, &execution, &r.Result); err != nil {
			return err
		}
		found = r
		return json.Unmarshal(execution, &r.Execution)
	})
	if err == nil && found == nil {
		err = ledger.ErrNotFound
	}
	return found, err
}

// Executions returns one page of a tenant's executions.
func (s *Store) Executions(ctx context.Context, f call.Filter) ([]call.Execution, error) {
	query := stmt(`SELECT execution FROM executions WHERE tenant = ?`, f.Tenant)
	query.and("capability = ?", f.Capability)
	query.and("provider = ?", f.Provider)
	query.status(f.Status)
	query.page("id", call.ExecutionID, f, "")
	var executions []call.Execution
	err := s.engine.Query(ctx, query, func(row Row) error {
		var text []byte
		if err := row.Scan(&text); err != nil {
			return err
		}
		executions = append(executions, call.Execution{})
		return json.Unmarshal(text, &executions[len(executions)-1])
	})
	return executions, err
}

// ownedOrOrphaned is true of a row whose boot is the parameter, or is dead.
func (s *Store) ownedOrOrphaned() string {
	return `(boot = ? OR boot NOT IN (SELECT id FROM boots WHERE expires_at > ` + s.dialect.Now + `))`
}

// Unsettled implements ledger.Store.
func (s *Store) Unsettled(ctx context.Context, boot string) ([]ledger.Claim, error) {
	var claims []ledger.Claim
	query := stmt(`SELECT tenant, id, invocation_id FROM executions
		WHERE status = 'running' AND status <> 'succeeded' AND `+s.ownedOrOrphaned(), boot)
	err := s.engine.Query(ctx, query, func(row Row) error {
		var c ledger.Claim
		err := row.Scan(&c.Tenant, &c.ExecutionID, &c.InvocationID)
		claims = append(claims, c)
		return err
	})
	return claims, err
}

// Forget implements ledger.Store.
func (s *Store) Forget(ctx context.Context, before time.Time) (bool, error) {
	// Rows are in order of their claims, which is near enough the order of
	// their starts that only the first few need looking at.
	changed, err := s.exec(ctx, Lazy, stmt(`DELETE FROM executions
		WHERE seq IN (SELECT seq FROM executions ORDER BY seq LIMIT ?) AND started_at < ? AND status <> 'running'`,
		int64(forgetStep), before.UnixMilli()))
	return err == nil && changed[0] > forgetStep/2, err
}
