package store

import (
	"cmp"
	"context"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// The values of an action's done_at that are no time. A verdict of unknown
// leaves the row as it is, so a host that knows no actions can give one too.
const (
	never = int64(0)
	open  = int64(math.MaxInt64)
)

// lockCount bounds the locks that all hosts together can hold, since
// PostgreSQL has room for only a few thousand.
const lockCount = 1024

// lock keeps other hosts from locking the same names until the transaction ends.
func (s *Store) lock(tx Tx, names ...string) error {
	if s.dialect.Lock == "" {
		return nil
	}
	numbers := make([]int64, len(names))
	for i, name := range names {
		numbers[i] = int64(crc32.ChecksumIEEE([]byte(name)) % lockCount)
	}
	slices.Sort(numbers) // so that hosts do not deadlock
	var stmts []Stmt
	for _, n := range slices.Compact(numbers) {
		stmts = append(stmts, stmt(s.dialect.Lock, n))
	}
	_, err := tx.Exec(stmts...)
	return err
}

// earlier is an action that may keep another from running.
type earlier struct {
	id          string
	seq, doneAt int64
}

const selectEarlier = `SELECT fingerprint, id, seq, done_at FROM actions WHERE fingerprint`

func collectEarlier(found map[string][]earlier) func(Row) error {
	return func(row Row) error {
		var fingerprint string
		var e earlier
		err := row.Scan(&fingerprint, &e.id, &e.seq, &e.doneAt)
		found[fingerprint] = append(found[fingerprint], e)
		return err
	}
}

// match goes by the order of claims, since hosts' clocks may differ.
func match(all []earlier, window time.Duration) (m ledger.Match) {
	since, newest := max(time.Now().Add(-window).UnixMilli(), never), int64(-1)
	for _, e := range all {
		if e.doneAt == open {
			return ledger.Match{ExecutionID: e.id, Open: true}
		}
		if e.doneAt > since && e.seq > newest {
			m, newest = ledger.Match{ExecutionID: e.id}, e.seq
		}
	}
	return m
}

// superseded returns the ids of the actions that no window could make a match
// again. They lose their fingerprints, so that a claim reads only a few rows
// however often its action has been sent. An index on done_at would do that too,
// but settling would then dirty a random page, which costs a tenth of the rate.
func superseded(found map[string][]earlier) (ids []string) {
	for _, all := range found {
		slices.SortFunc(all, func(a, b earlier) int { return cmp.Compare(b.seq, a.seq) })
		latest := never
		for _, e := range all {
			if e.doneAt <= latest {
				ids = append(ids, e.id)
			} else if e.doneAt != open {
				latest = e.doneAt
			}
		}
	}
	return ids
}

// Match finds the earlier action that decides whether one with this fingerprint may run.
func (s *Store) Match(ctx context.Context, fingerprint string, window time.Duration) (ledger.Match, error) {
	return findMatch(s.reader(ctx), fingerprint, window)
}

func findMatch(query queryFunc, fingerprint string, window time.Duration) (ledger.Match, error) {
	found := map[string][]earlier{}
	err := query(stmt(selectEarlier+` = ?`, fingerprint), collectEarlier(found))
	return match(found[fingerprint], window), err
}

// guard returns the writes that may be applied, and gives the others their
// verdicts. Of equal claims in one group only the first goes on, even if it then
// fails, so a refusal is worth asking about again.
func (s *Store) guard(tx Tx, writes []*ledger.Write) ([]*ledger.Write, error) {
	var fingerprints, approvals []string
	for _, w := range writes {
		if id := w.Record.Execution.ApprovalID; w.Op == ledger.OpClaim && (w.Guard.Window > 0 || id != "") {
			fingerprints = append(fingerprints, w.Record.Fingerprint)
			if id != "" {
				approvals = append(approvals, id)
			}
		}
	}
	if fingerprints == nil {
		return writes, nil
	}
	if err := s.lock(tx, fingerprints...); err != nil {
		return nil, err
	}
	found := map[string][]earlier{}
	if err := tx.Query(stmt(selectEarlier+s.dialect.Among, jsonIf(true, fingerprints)), collectEarlier(found)); err != nil {
		return nil, err
	}
	if spent := superseded(found); spent != nil {
		if _, err := tx.Exec(stmt(`UPDATE actions SET fingerprint = '' WHERE id`+s.dialect.Among, jsonIf(true, spent))); err != nil {
			return nil, err
		}
	}
	usable, err := s.usableApprovals(tx, approvals)
	return slices.DeleteFunc(slices.Clone(writes), func(w *ledger.Write) bool {
		switch r := w.Record; {
		case w.Op != ledger.OpClaim || r.Fingerprint == "":
			return false
		case !w.Guard.Allows(match(found[r.Fingerprint], w.Guard.Window)):
			w.Verdict = ledger.Repeated
		case r.Execution.ApprovalID != "" && !usable[r.Execution.ApprovalID]:
			w.Verdict = ledger.Unapproved
		default:
			found[r.Fingerprint] = append(found[r.Fingerprint], earlier{id: r.Execution.ID, doneAt: open})
			delete(usable, r.Execution.ApprovalID)
			return false
		}
		return true
	}), err
}

// followActions returns what keeps actions and approvals in step with the writes that were applied.
func followActions(writes []*ledger.Write) (stmts []Stmt) {
	for _, w := range writes {
		r, e := w.Record, &w.Record.Execution
		if w.Verdict == ledger.Written && w.Op == ledger.OpClaim && e.ApprovalID != "" {
			stmts = append(stmts, stmt(`DELETE FROM approvals WHERE id = ?`, e.ApprovalID))
		}
		switch {
		case w.Verdict != ledger.Written || e.Effect != call.Action:
		case w.Op == ledger.OpClaim:
			stmts = append(stmts, stmt(`INSERT INTO actions (id, tenant, fingerprint, done_at, arguments) VALUES (?, ?, ?, ?, ?)`, e.ID, r.Tenant, r.Fingerprint, open, r.Arguments))
		case e.Status == call.Succeeded, e.Status == call.Failed && e.Partial:
			stmts = append(stmts, markDone(e.ID, toMillis(e.FinishedAt)))
		case e.Status == call.Failed:
			stmts = append(stmts, markDone(e.ID, never))
		}
	}
	return stmts
}

func markDone(id string, at int64) Stmt {
	return stmt(`UPDATE actions SET done_at = ? WHERE id = ?`, at, id)
}

// Arguments returns those of the action with an execution's id, or nil.
func (s *Store) Arguments(ctx context.Context, id string) (arguments []byte, err error) {
	err = s.engine.Query(ctx, stmt(`SELECT arguments FROM actions WHERE id = ?`, id), into(&arguments))
	return arguments, err
}

const unresolved = ` FROM executions WHERE status = 'unknown' AND status <> 'succeeded' AND is_action AND resolution = ''`

// Unresolved returns the oldest unknown actions that nobody has resolved, of
// all tenants. If after is not empty, they are those after that execution.
func (s *Store) Unresolved(ctx context.Context, after string, limit int) ([]ledger.Unresolved, error) {
	return s.unresolvedWhere(ctx, `id > ? ORDER BY id LIMIT ?`, after, int64(limit))
}

// UnresolvedBefore returns the page of Unresolved that ends just before an execution.
func (s *Store) UnresolvedBefore(ctx context.Context, before string, limit int) ([]ledger.Unresolved, error) {
	all, err := s.unresolvedWhere(ctx, `id < ? ORDER BY id DESC LIMIT ?`, before, int64(limit))
	slices.Reverse(all)
	return all, err
}

// UnresolvedAction returns one by its execution's id, or ledger.ErrNotFound.
func (s *Store) UnresolvedAction(ctx context.Context, id string) (ledger.Unresolved, error) {
	found, err := s.unresolvedWhere(ctx, `id = ?`, id)
	if err != nil || found == nil {
		return ledger.Unresolved{}, cmp.Or(err, ledger.ErrNotFound)
	}
	return found[0], nil
}

func (s *Store) unresolvedWhere(ctx context.Context, condition string, args ...any) (all []ledger.Unresolved, err error) {
	query := stmt(`SELECT `+executionColumns+`, tenant, request_id, key_id, transport, failure`+unresolved+` AND `+condition, args...)
	err = s.engine.Query(ctx, query, func(row Row) error {
		var u ledger.Unresolved
		var failure string
		err := scanExecution(row, &u.Execution, &u.Tenant, &u.RequestID, &u.KeyID, &u.Transport, &failure)
		err = cmp.Or(err, fromJSON(failure, &u.Failure))
		u.Subject = u.Execution.Subject
		all = append(all, u)
		return err
	})
	for i := 0; i < len(all) && err == nil; i++ {
		all[i].Arguments, err = s.Arguments(ctx, all[i].Execution.ID)
	}
	return all, err
}

// Resolve records what an operator found of an unknown action, once. Its
// refusals are ledger.ErrNotFound, ErrNotUnknown and ErrResolved.
func (s *Store) Resolve(ctx context.Context, id string, finding call.Finding, by access.Actor) (e call.Execution, err error) {
	err = s.engine.Write(ctx, Synced, func(tx Tx) error {
		var tenant string
		e = call.Execution{}
		err := tx.Query(stmt(`SELECT tenant FROM actions WHERE id = ?`, id), into(&tenant))
		if err == nil {
			err = tx.Query(stmt(`SELECT `+executionColumns+` FROM executions WHERE tenant = ? AND id = ?`+s.dialect.ForUpdate, tenant, id),
				func(row Row) error { return scanExecution(row, &e) })
		}
		switch {
		case err != nil:
			return err
		case e.ID == "":
			return ledger.ErrNotFound
		case e.Status != call.Unknown:
			return ledger.ErrNotUnknown
		case e.Resolution.Outcome != "":
			return ledger.ErrResolved
		}
		e.Resolution = call.Resolution{Outcome: finding, ResolvedAt: call.Time(time.Now())}
		doneAt := never
		if finding == call.Ran {
			doneAt = toMillis(e.Resolution.ResolvedAt)
		}
		_, err = tx.Exec(append(
			report(ledger.TypeResolution+string(finding), tenant, by, ledger.Facts{Capability: e.Capability, Provider: e.Provider, Execution: &e}),
			stmt(`UPDATE executions SET resolution = ? WHERE tenant = ? AND id = ?`, jsonIf(true, e.Resolution), tenant, id), markDone(id, doneAt))...)
		return err
	})
	return e, err
}

// Pending counts what waits for a person.
type Pending struct {
	Approvals  int64 `json:"approvals"`
	Unresolved int64 `json:"unresolved_actions"`
}

// Pending counts for all tenants.
func (s *Store) Pending(ctx context.Context) (p Pending, err error) {
	err = s.engine.Query(ctx, stmt(`SELECT (SELECT COUNT(*) FROM approvals WHERE status = ? AND expires_at > ?), (SELECT COUNT(*)`+unresolved+`)`,
		string(call.Waiting), time.Now().UnixMilli()), into(&p.Approvals, &p.Unresolved))
	return p, err
}
