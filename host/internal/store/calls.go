package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

const callColumns = `seq, hash, request_id, time, tenant, transport, key_id, capability, provider, status, outcome,
	duration_ms, units, cached, invocation_id, execution_id, parent_id, count, target_key_id`

func scanLink(row Row) (l audit.Link, err error) {
	var hash []byte
	var ms int64
	err = row.Scan(&l.Seq, &hash, &l.RequestID, &ms, &l.Tenant, &l.Transport, &l.KeyID, &l.Capability, &l.Provider, &l.Status, &l.Outcome,
		&l.DurationMS, &l.Units, &l.Cached, &l.InvocationID, &l.ExecutionID, &l.ParentID, &l.Count, &l.TargetKeyID)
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
		head := ends.Head
		stmts := make([]Stmt, 0, len(fresh)+1)
		for i := range fresh {
			e := &fresh[i].Entry
			head = head.Next(e)
			stmts = append(stmts, stmt(`INSERT INTO calls (`+callColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
				head.Seq, slices.Clone(head.Hash[:]), e.RequestID, time.Time(e.Time).UnixMilli(), e.Tenant, e.Transport, e.KeyID, e.Capability, e.Provider,
				e.Status, e.Outcome, e.DurationMS, e.Units, e.Cached, e.InvocationID, e.ExecutionID, e.ParentID, e.Count, e.TargetKeyID))
		}
		stmts = append(stmts, tally(fresh)...)
		_, err = tx.Exec(append(stmts, stmt(`UPDATE chain SET head_seq = ?, head_hash = ?`, head.Seq, head.Hash[:]))...)
		return err
	})
}

// Calls implements audit.Store. Without a tenant, it merges each tenant's page.
func (s *Store) Calls(ctx context.Context, f call.Filter) ([]audit.Entry, error) {
	tenants := []string{f.Tenant}
	if f.Tenant == "" {
		var err error
		if tenants, err = s.loggedTenants(ctx); err != nil {
			return nil, err
		}
	}
	var entries []audit.Entry
	var oldest string // once the page is full, what a call must be newer than
	for _, tenant := range tenants {
		query := stmt(`SELECT `+callColumns+` FROM calls WHERE tenant = ?`, tenant)
		query.and("capability = ?", f.Capability)
		query.and("provider = ?", f.Provider)
		switch _, isCode := call.HTTPStatus[call.Code(f.Status)]; {
		case isCode:
			query.and("status <> 'succeeded' AND outcome = ?", f.Status)
		case f.Status == "":
			query.and("status <> ?", audit.KeyChange)
		default:
			query.status(f.Status)
		}
		query.page("request_id", call.RequestID, f, oldest)
		if err := s.engine.Query(ctx, query, collect(&entries)); err != nil {
			return nil, err
		}
		slices.SortFunc(entries, func(a, b audit.Entry) int { return cmp.Compare(b.RequestID, a.RequestID) })
		if len(entries) >= f.Limit {
			entries = entries[:f.Limit]
			oldest = entries[f.Limit-1].RequestID
		}
	}
	return entries, nil
}

func collect(entries *[]audit.Entry) func(Row) error {
	return func(row Row) error {
		l, err := scanLink(row)
		*entries = append(*entries, l.Entry)
		return err
	}
}

// loggedTenants hops through the index from each tenant to the next.
func (s *Store) loggedTenants(ctx context.Context) ([]string, error) {
	var tenants []string
	err := s.engine.Query(ctx, stmt(`WITH RECURSIVE hop (name) AS (
			SELECT MIN(tenant) FROM calls
			UNION ALL SELECT (SELECT MIN(tenant) FROM calls WHERE tenant > name) FROM hop WHERE name IS NOT NULL
		) SELECT name FROM hop WHERE name IS NOT NULL`), func(row Row) error {
		tenants = append(tenants, "")
		return row.Scan(&tenants[len(tenants)-1])
	})
	return tenants, err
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

// ForgetCalls deletes a few of the oldest entries from before the given time,
// moves the chain's anchor past them, and reports whether there may be more.
func (s *Store) ForgetCalls(ctx context.Context, before time.Time) (more bool, err error) {
	err = s.engine.Write(ctx, Lazy, func(tx Tx) error {
		ends, err := chainEnds(tx, s.dialect.ForUpdate)
		if err != nil {
			return err
		}
		// Starting at the anchor skips the deleted rows that await a vacuum.
		last := ends.Anchor.Seq
		err = tx.Query(stmt(`SELECT COALESCE(MIN(CASE WHEN time >= ? THEN seq END) - 1, MAX(seq), 0)
			FROM (SELECT seq, time FROM calls WHERE seq > ? ORDER BY seq LIMIT ?) AS oldest`, before.UnixMilli(), last, int64(forgetStep)), into(&last))
		if err != nil || last <= ends.Anchor.Seq {
			return err
		}
		more = last-ends.Anchor.Seq > forgetStep/2
		_, err = tx.Exec(
			stmt(`UPDATE chain SET anchor_seq = seq, anchor_hash = hash FROM calls WHERE seq = ?`, last),
			stmt(`DELETE FROM calls WHERE seq > ? AND seq <= (SELECT anchor_seq FROM chain)`, ends.Anchor.Seq))
		return err
	})
	return more && err == nil, err
}
