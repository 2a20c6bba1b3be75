package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

const executionColumns = `id, invocation_id, capability, provider, status, cached, started_at, duration_ms, units, error_code, attempts, parent_id,
	is_action, approval_id, child_units, partial, progress, resolution, subject, subject_issuer`

// scanExecution reads executionColumns, and then any further columns.
func scanExecution(row Row, e *call.Execution, further ...any) error {
	var started int64
	var attempts, progress, resolution string
	var action bool
	err := row.Scan(append([]any{&e.ID, &e.InvocationID, &e.Capability, &e.Provider, (*string)(&e.Status), &e.Cached,
		&started, &e.DurationMS, &e.Usage.Units, (*string)(&e.ErrorCode), &attempts, &e.ParentID,
		&action, &e.ApprovalID, &e.Usage.TotalUnits, &e.Partial, &progress, &resolution, &e.Sub, &e.Issuer}, further...)...)
	e.InvocationID = call.Unscoped(e.InvocationID)
	if e.StartedAt = fromMillis(started); e.Status != call.Running {
		e.FinishedAt = fromMillis(started + e.DurationMS)
	}
	if e.Usage.TotalUnits += e.Usage.Units; action {
		e.Effect = call.Action
	}
	if e.Status != call.Running { // An older host leaves it behind when it ends an execution.
		progress = ""
	}
	return cmp.Or(err, fromJSON(attempts, &e.Attempts), fromJSON(progress, &e.Progress), fromJSON(resolution, &e.Resolution))
}

// Record implements ledger.Store.
func (s *Store) Record(ctx context.Context, tenant, id string) (*ledger.Record, error) {
	condition := s.dialect.ByInvocation
	if strings.HasPrefix(id, string(call.ExecutionID)) {
		condition = `tenant = ? AND id = ?`
	}
	var found *ledger.Record
	query := stmt(`SELECT `+executionColumns+`, request_id, key_id, transport, traceparent, digest, sent_digest, period, reserved, revision, failure, owner, arguments_recorded,
			result_seq, result_offset, result_size, (SELECT substr(data, CAST(result_offset AS INTEGER) + 1, CAST(result_size AS INTEGER)) FROM results WHERE results.seq = result_seq)
		FROM executions WHERE `+condition, tenant, id)
	err := s.engine.Query(ctx, query, func(row Row) error {
		r := &ledger.Record{Origin: ledger.Origin{Tenant: tenant}}
		found = r
		var failure, owner string
		var recorded bool
		var result place
		err := scanExecution(row, &r.Execution, &r.RequestID, &r.KeyID, &r.Transport, &r.Traceparent, &r.Digest, &r.SentDigest, &r.Period, &r.Reserved, &r.Revision, &failure, &owner, &recorded,
			&result.bundle, &result.offset, &result.size, &r.Result)
		if result.bundle < 0 {
			r.Large = call.Large{Seq: -result.bundle, Size: result.size, Own: result.offset}
		}
		if r.Subject, r.Narrowed = r.Execution.Subject, owner != "" && owner == r.KeyID; recorded {
			r.Recorded = []byte{}
		}
		return cmp.Or(err, fromJSON(failure, &r.Failure))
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

// TenantExecution is an execution in a list of several tenants'.
type TenantExecution struct {
	Tenant string `json:"tenant" doc:"Who called."`
	KeyID  string `json:"key_id" doc:"The key that was used."`
	call.Execution
}

// AllExecutions is Executions for an operator, whose filter need have no tenant.
func (s *Store) AllExecutions(ctx context.Context, f call.Filter) ([]TenantExecution, error) {
	return list[TenantExecution]{
		table: "executions", columns: executionColumns + ", tenant, key_id", idColumn: "id", kind: call.ExecutionID, status: byStatus,
		id: func(e *TenantExecution) string { return e.ID },
		scan: func(row Row) (e TenantExecution, err error) {
			err = scanExecution(row, &e.Execution, &e.Tenant, &e.KeyID)
			return e, err
		},
	}.page(ctx, s, f)
}

// TenantOf returns whose execution has an id, or ledger.ErrNotFound.
func (s *Store) TenantOf(ctx context.Context, executionID string) (tenant string, err error) {
	query := hop("tenant", stmt(`executions WHERE TRUE`))
	query = stmt(query.SQL+` AND (SELECT id FROM executions WHERE tenant = name AND id = ?) IS NOT NULL LIMIT 1`, executionID)
	if err = s.engine.Query(ctx, query, into(&tenant)); err == nil && tenant == "" {
		err = ledger.ErrNotFound
	}
	return tenant, err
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

// Running lists the running executions of every host, and says of each whether
// it has been asked to stop.
func (s *Store) Running(ctx context.Context) (map[string]bool, error) {
	running := map[string]bool{}
	return running, s.engine.Query(ctx, stmt(`SELECT id, cancel_asked FROM executions WHERE status = 'running' AND status <> 'succeeded'`), func(row Row) error {
		var id string
		var asked bool
		err := row.Scan(&id, &asked)
		running[id] = asked
		return err
	})
}

// AskToCancel leaves word for whichever host is running an execution.
func (s *Store) AskToCancel(ctx context.Context, tenant, id string) error {
	_, err := s.exec(ctx, Lazy, stmt(`UPDATE executions SET cancel_asked = ? WHERE tenant = ? AND id = ? AND status = 'running'`, true, tenant, id))
	return err
}

// SetProgress stores how far running executions have come.
func (s *Store) SetProgress(ctx context.Context, progress map[ledger.Claim]call.Progress) error {
	var stmts []Stmt
	// This is the order in which a commit locks them.
	for _, c := range slices.SortedFunc(maps.Keys(progress), func(a, b ledger.Claim) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.InvocationID, b.InvocationID))
	}) {
		stmts = append(stmts, stmt(`UPDATE executions SET progress = ? WHERE tenant = ? AND id = ? AND status = 'running'`, jsonIf(true, progress[c]), c.Tenant, c.ExecutionID))
	}
	_, err := s.exec(ctx, Lazy, stmts...)
	return err
}
