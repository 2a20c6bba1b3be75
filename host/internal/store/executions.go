package store

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// pruneStep is how many rows retention deletes at once, so that it never
// keeps a call's write waiting for long.
const pruneStep = 500

const executionColumns = `id, invocation_id, capability, provider, status, cached, started_at, duration_ms, units, error_code, attempts, parent_id`

// scanExecution reads executionColumns, and then any further columns.
func scanExecution(row Row, e *call.Execution, further ...any) error {
	var started int64
	var attempts string
	err := row.Scan(append([]any{&e.ID, &e.InvocationID, &e.Capability, &e.Provider, (*string)(&e.Status), &e.Cached,
		&started, &e.DurationMS, &e.Usage.Units, (*string)(&e.ErrorCode), &attempts, &e.ParentID}, further...)...)
	if e.StartedAt = fromMillis(started); e.Status != call.Running {
		e.FinishedAt = fromMillis(started + e.DurationMS)
	}
	if err != nil || attempts == "" {
		return err
	}
	return json.Unmarshal([]byte(attempts), &e.Attempts)
}

// Record implements ledger.Store.
func (s *Store) Record(ctx context.Context, tenant, id string) (*ledger.Record, error) {
	condition := s.dialect.ByInvocation
	if strings.HasPrefix(id, string(call.ExecutionID)) {
		condition = `tenant = ? AND id = ?`
	}
	var found *ledger.Record
	query := stmt(`SELECT `+executionColumns+`, request_id, key_id, transport, traceparent, digest, sent_digest, period, reserved, revision,
			(SELECT substr(data, CAST(result_offset AS INTEGER) + 1, CAST(result_size AS INTEGER)) FROM results WHERE results.seq = result_seq)
		FROM executions WHERE `+condition, tenant, id)
	err := s.engine.Query(ctx, query, func(row Row) error {
		r := &ledger.Record{Origin: ledger.Origin{Tenant: tenant}}
		found = r
		return scanExecution(row, &r.Execution, &r.RequestID, &r.KeyID, &r.Transport, &r.Traceparent, &r.Digest, &r.SentDigest, &r.Period, &r.Reserved, &r.Revision, &r.Result)
	})
	if err == nil && found == nil {
		err = ledger.ErrNotFound
	}
	return found, err
}

// Executions returns one page of a tenant's executions.
func (s *Store) Executions(ctx context.Context, f call.Filter) ([]call.Execution, error) {
	return list[call.Execution]{
		table: "executions", columns: executionColumns, idColumn: "id", kind: call.ExecutionID, status: byStatus,
		id: func(e *call.Execution) string { return e.ID },
		scan: func(row Row) (e call.Execution, err error) {
			err = scanExecution(row, &e)
			return e, err
		},
	}.page(ctx, s, f)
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

// Prune implements ledger.Store.
func (s *Store) Prune(ctx context.Context, before time.Time) (bool, error) {
	// Rows are in order of their claims, which is near enough the order of
	// their starts that only the first few need looking at. A bundle that is
	// older than the first row left cannot hold the result of any later one.
	step, ms := int64(pruneStep), before.UnixMilli()
	changed, err := s.exec(ctx, Lazy,
		stmt(`DELETE FROM executions WHERE seq IN (SELECT seq FROM executions ORDER BY seq LIMIT ?) AND started_at < ? AND status <> 'running'`, step, ms),
		stmt(`DELETE FROM results WHERE seq IN (SELECT seq FROM results ORDER BY seq LIMIT ?) AND seq / 1000000 < ?
			AND seq / 1000000 < COALESCE((SELECT started_at FROM executions ORDER BY seq LIMIT 1), ?)`, step, ms, ms))
	return err == nil && max(changed[0], changed[1]) > pruneStep/2, err
}
