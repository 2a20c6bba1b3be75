package store

import (
	"context"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

const plainCallColumns = `seq, hash, request_id, time, tenant, transport, key_id, capability, provider, status, outcome,
	duration_ms, units, cached, invocation_id, execution_id, parent_id, count, target_key_id, approval_id`

// callerColumns are empty for most calls, which are inserted without them.
const callerColumns = `, subject, subject_issuer, arguments`

const (
	callColumns = plainCallColumns + callerColumns
	callValues  = `) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?`
)

func scanLink(row Row) (l audit.Link, err error) {
	var hash []byte
	var ms int64
	var arguments string
	err = row.Scan(&l.Seq, &hash, &l.RequestID, &ms, &l.Tenant, &l.Transport, &l.KeyID, &l.Capability, &l.Provider, &l.Status, &l.Outcome,
		&l.DurationMS, &l.Units, &l.Cached, &l.InvocationID, &l.ExecutionID, &l.ParentID, &l.Count, &l.TargetKeyID, &l.ApprovalID, &l.Sub, &l.Issuer, &arguments)
	if arguments != "" {
		l.Arguments = []byte(arguments)
	}
	copy(l.Hash[:], hash)
	l.Time = call.Time(time.UnixMilli(ms).UTC())
	return l, err
}

func chainEnds(r Reader, lock string) (ends audit.Ends, err error) {
	var anchor, head []byte
	err = r.Query(stmt(`SELECT anchor_seq, anchor_hash, head_seq, head_hash FROM chain`+lock), into(&ends.Anchor.Seq, &anchor, &ends.Head.Seq, &head))
	copy(ends.Anchor.Hash[:], anchor)
	copy(ends.Head.Hash[:], head)
	return ends, err
}

// AppendCalls implements audit.Store.
func (s *Store) AppendCalls(ctx context.Context, additions []audit.Addition) error {
	return s.engine.Write(ctx, Lazy, func(tx Tx) error {
		// The lock on this row is what keeps the chain one chain.
		ends, err := chainEnds(tx, s.dialect.ForUpdate)
		if err != nil {
			return err
		}
		fresh, err := receive(s, tx, ledger.AuditConsumer, additions, func(a *audit.Addition) ledger.Receipt { return a.Receipt })
		if err != nil {
			return err
		}
		if err := s.takeSent(tx, fresh); err != nil {
			return err
		}
		head := ends.Head
		stmts := make([]Stmt, 0, len(fresh)+1)
		for i := range fresh {
			e := &fresh[i].Entry
			head = head.Next(e)
			insert := stmt(`INSERT INTO calls (`+plainCallColumns+callValues+`)`,
				head.Seq, slices.Clone(head.Hash[:]), e.RequestID, time.Time(e.Time).UnixMilli(), e.Tenant, e.Transport, e.KeyID, e.Capability, e.Provider,
				e.Status, e.Outcome, e.DurationMS, e.Units, e.Cached, e.InvocationID, e.ExecutionID, e.ParentID, e.Count, e.TargetKeyID, e.ApprovalID)
			if owner := fresh[i].Owner; owner != "" || e.Sub != "" || e.Arguments != nil {
				insert = Stmt{`INSERT INTO calls (` + callColumns + `, owner` + callValues + `, ?, ?, ?, ?)`, append(insert.Args, e.Sub, e.Issuer, string(e.Arguments), owner)}
			}
			stmts = append(stmts, insert)
		}
		stmts = append(stmts, tally(fresh)...)
		_, err = tx.Exec(append(stmts, stmt(`UPDATE chain SET head_seq = ?, head_hash = ?`, head.Seq, head.Hash[:]))...)
		return err
	})
}

// Calls implements audit.Store. Without a tenant, it merges each tenant's page.
func (s *Store) Calls(ctx context.Context, f call.Filter) ([]audit.Entry, error) {
	return list[audit.Entry]{
		table: "calls", columns: callColumns, idColumn: "request_id", kind: call.RequestID, status: byOutcome,
		id: func(e *audit.Entry) string { return e.RequestID },
		scan: func(row Row) (audit.Entry, error) {
			l, err := scanLink(row)
			return l.Entry, err
		},
	}.page(ctx, s, f)
}

// CountCalls returns how many calls the entries that match stand for, and their units. It reads at
// most the filter's Limit of them, and reports whether those were all.
func (s *Store) CountCalls(ctx context.Context, f call.Filter) (calls, units int64, all bool, err error) {
	f.Limit++
	counts, err := list[[2]int64]{
		table: "calls", columns: "count, units", idColumn: "request_id", kind: call.RequestID, status: byOutcome, unordered: true,
		scan: func(row Row) (n [2]int64, err error) {
			err = row.Scan(&n[0], &n[1])
			return n, err
		},
	}.page(ctx, s, f)
	for _, n := range counts {
		calls, units = calls+n[0], units+n[1]
	}
	return calls, units, len(counts) < f.Limit, err
}

// byOutcome narrows a query of the call log by a status or an error code.
func byOutcome(query *Stmt, status string) {
	switch _, isCode := call.HTTPStatus[call.Code(status)]; {
	case selections[status].condition != "":
		query.SQL += " AND " + selections[status].condition
	case isCode:
		query.and("status <> 'succeeded' AND outcome = ?", status)
	case status == "":
		for _, other := range audit.NoCalls {
			query.and("status <> ?", other)
		}
	default:
		byStatus(query, status)
	}
}

func collect(entries *[]audit.Entry) func(Row) error {
	return func(row Row) error {
		l, err := scanLink(row)
		*entries = append(*entries, l.Entry)
		return err
	}
}

// Chain implements audit.Store.
func (s *Store) Chain(ctx context.Context, visit func(audit.Link) error) (ends audit.Ends, err error) {
	err = s.engine.Snapshot(ctx, func(r Reader) error {
		if ends, err = chainEnds(r, ""); err != nil {
			return err
		}
		return r.Query(stmt(`SELECT `+callColumns+` FROM calls ORDER BY seq`), func(row Row) error {
			l, err := scanLink(row)
			if err != nil {
				return err
			}
			return visit(l)
		})
	})
	return ends, err
}

// PruneCalls deletes a few of the oldest entries from before the given time,
// moves the chain's anchor past them, and reports whether there may be more.
func (s *Store) PruneCalls(ctx context.Context, before time.Time) (more bool, err error) {
	err = s.engine.Write(ctx, Lazy, func(tx Tx) error {
		ends, err := chainEnds(tx, s.dialect.ForUpdate)
		if err != nil {
			return err
		}
		// Starting at the anchor skips the deleted rows that await a vacuum.
		last := ends.Anchor.Seq
		err = tx.Query(stmt(`SELECT COALESCE(MIN(CASE WHEN time >= ? THEN seq END) - 1, MAX(seq), 0)
			FROM (SELECT seq, time FROM calls WHERE seq > ? ORDER BY seq LIMIT ?) AS oldest`, before.UnixMilli(), last, int64(pruneStep)), into(&last))
		if err != nil || last <= ends.Anchor.Seq {
			return err
		}
		more = last-ends.Anchor.Seq > pruneStep/2
		_, err = tx.Exec(
			stmt(`UPDATE chain SET anchor_seq = seq, anchor_hash = hash FROM calls WHERE seq = ?`, last),
			stmt(`DELETE FROM calls WHERE seq > ? AND seq <= (SELECT anchor_seq FROM chain)`, ends.Anchor.Seq),
			// An earlier release that shares the ledger leaves these behind.
			stmt(`DELETE FROM sent_arguments WHERE request_id < ? AND NOT EXISTS (SELECT 1 FROM executions WHERE status = 'running' AND status <> 'succeeded' AND started_at < ?)
				AND NOT EXISTS (SELECT 1 FROM outbox WHERE audit_awaits <> 0)`, call.RequestID.Floor(before), before.UnixMilli()))
		return err
	})
	return more && err == nil, err
}
