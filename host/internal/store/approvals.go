package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

const approvalColumns = `id, tenant, fingerprint, status, expires_at, capability, repeat_of, request_id, key_id, transport, decided_by, reason, arguments, subject, subject_issuer`

// liveApprovals selects those that have not expired and meet a condition.
func liveApprovals(condition string, args ...any) Stmt {
	return stmt(`SELECT `+approvalColumns+` FROM approvals WHERE expires_at > ? AND `+condition, append([]any{time.Now().UnixMilli()}, args...)...)
}

func collectApprovals(all *[]ledger.Approval) func(Row) error {
	return func(row Row) error {
		var a ledger.Approval
		var expires int64
		err := row.Scan(&a.ID, &a.Tenant, &a.Fingerprint, (*string)(&a.Status), &expires, &a.Capability, &a.RepeatOf,
			&a.RequestID, &a.KeyID, &a.Transport, &a.DecidedBy, &a.Reason, &a.Arguments, &a.Subject.Sub, &a.Subject.Issuer)
		a.ExpiresAt = fromMillis(expires)
		*all = append(*all, a)
		return err
	}
}

// queryFunc reads rows, inside a transaction or outside one.
type queryFunc func(Stmt, func(Row) error) error

// reader reads outside a transaction.
func (s *Store) reader(ctx context.Context) queryFunc {
	return func(q Stmt, each func(Row) error) error { return s.engine.Query(ctx, q, each) }
}

func oneApproval(query queryFunc, s Stmt) (ledger.Approval, error) {
	var found []ledger.Approval
	if err := query(s, collectApprovals(&found)); err != nil || found == nil {
		return ledger.Approval{}, cmp.Or(err, ledger.ErrNoApproval)
	}
	return found[0], nil
}

// Approval returns the one for a fingerprint, or ledger.ErrNoApproval.
func (s *Store) Approval(ctx context.Context, fingerprint string) (ledger.Approval, error) {
	return oneApproval(s.reader(ctx), liveApprovals(`fingerprint = ?`, fingerprint))
}

// WaitingApproval returns one by its id, or ledger.ErrNoApproval.
func (s *Store) WaitingApproval(ctx context.Context, id string) (ledger.Approval, error) {
	found, err := s.waitingWhere(ctx, `id = ?`, id)
	if err != nil || found == nil {
		return ledger.Approval{}, cmp.Or(err, ledger.ErrNoApproval)
	}
	return found[0], nil
}

// WaitingApprovals returns the oldest that wait for a decision, of all tenants.
// If after is not empty, they are those after that approval.
func (s *Store) WaitingApprovals(ctx context.Context, after string, limit int) ([]ledger.Approval, error) {
	return s.waitingWhere(ctx, `id > ? ORDER BY id LIMIT ?`, after, int64(limit))
}

// WaitingApprovalsBefore returns the page of WaitingApprovals that ends just before an approval.
func (s *Store) WaitingApprovalsBefore(ctx context.Context, before string, limit int) ([]ledger.Approval, error) {
	all, err := s.waitingWhere(ctx, `id < ? ORDER BY id DESC LIMIT ?`, before, int64(limit))
	slices.Reverse(all)
	return all, err
}

func (s *Store) waitingWhere(ctx context.Context, condition string, args ...any) (all []ledger.Approval, err error) {
	err = s.engine.Query(ctx, liveApprovals(`status = ? AND `+condition, append([]any{string(call.Waiting)}, args...)...), collectApprovals(&all))
	for i := 0; i < len(all) && err == nil; i++ {
		err = findEarlier(s.reader(ctx), &all[i])
	}
	return all, err
}

// findEarlier sets a.Earlier.
func findEarlier(query queryFunc, a *ledger.Approval) error {
	m, err := findMatch(query, a.Fingerprint, math.MaxInt64)
	a.Earlier = m.ExecutionID
	return err
}

// RequestApproval stores a as waiting, unless its fingerprint has an approval
// already, and returns whichever stands. Its refusal is ledger.ErrTooManyApprovals.
func (s *Store) RequestApproval(ctx context.Context, a ledger.Approval) (standing ledger.Approval, err error) {
	now := time.Now()
	a.Approval = call.Approval{ID: call.ApprovalID.New(now), Status: call.Waiting, ExpiresAt: call.Time(now.Add(ledger.ApprovalLifetime))}
	err = s.engine.Write(ctx, Synced, func(tx Tx) (err error) {
		if err := s.lock(tx, a.Tenant); err != nil {
			return err
		}
		if standing, err = oneApproval(tx.Query, liveApprovals(`fingerprint = ?`, a.Fingerprint)); !errors.Is(err, ledger.ErrNoApproval) {
			return err
		}
		var waiting int64
		err = tx.Query(stmt(`SELECT COUNT(*) FROM approvals WHERE status = ? AND tenant = ? AND expires_at > ?`, string(call.Waiting), a.Tenant, now.UnixMilli()), into(&waiting))
		if err != nil || waiting >= ledger.MaxWaitingApprovals {
			return cmp.Or(err, ledger.ErrTooManyApprovals)
		}
		standing = a
		_, err = tx.Exec(append(approvalEvent("requested", &a, access.Actor{Transport: a.Transport, KeyID: a.KeyID, Subject: a.Subject}),
			stmt(`DELETE FROM approvals WHERE fingerprint = ?`, a.Fingerprint), // one that has expired
			stmt(`INSERT INTO approvals (`+approvalColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '', '', ?, ?, ?)`,
				a.ID, a.Tenant, a.Fingerprint, string(a.Status), toMillis(a.ExpiresAt), a.Capability, a.RepeatOf, a.RequestID, a.KeyID, a.Transport, a.Arguments, a.Subject.Sub, a.Subject.Issuer))...)
		return err
	})
	return standing, err
}

func approvalEvent(what string, a *ledger.Approval, by access.Actor) []Stmt {
	return report(ledger.TypeApproval+what, a.Tenant, by, ledger.Facts{Capability: a.Capability, ApprovalID: a.ID})
}

// Decide approves or denies an approval that is waiting, and returns it as it
// then stands. Its refusals are ledger.ErrNoApproval, ErrDecided, ErrOwnCall and ErrReason.
func (s *Store) Decide(ctx context.Context, id string, decision call.ApprovalStatus, reason string, by access.Actor) (a ledger.Approval, err error) {
	if reason = strings.TrimSpace(reason); utf8.RuneCountInString(reason) > ledger.MaxReason || !utf8.ValidString(reason) || strings.ContainsFunc(reason, unicode.IsControl) {
		return a, ledger.ErrReason
	}
	err = s.engine.Write(ctx, Synced, func(tx Tx) (err error) {
		switch a, err = oneApproval(tx.Query, liveApprovals(`id = ?`+s.dialect.ForUpdate, id)); {
		case err != nil:
			return err
		case a.Status != call.Waiting:
			return ledger.ErrDecided
		case decision == call.Approved && (by.KeyID != "" && by.KeyID == a.KeyID || by.Subject.Verified() && by.Subject == a.Subject):
			return ledger.ErrOwnCall
		case decision == call.Denied:
			a.ExpiresAt = call.Time(time.Now().Add(ledger.DenialLifetime))
		}
		if err := findEarlier(tx.Query, &a); err != nil {
			return err
		}
		a.Status, a.Reason, a.DecidedBy = decision, reason, cmp.Or(by.KeyID, by.Subject.Sub, by.Transport)
		_, err = tx.Exec(append(approvalEvent(string(decision), &a, by),
			stmt(`UPDATE approvals SET status = ?, expires_at = ?, reason = ?, decided_by = ? WHERE id = ?`, string(a.Status), toMillis(a.ExpiresAt), a.Reason, a.DecidedBy, id))...)
		return err
	})
	return a, err
}

// usableApprovals says which of the approvals with these ids a claim may use.
func (s *Store) usableApprovals(tx Tx, ids []string) (map[string]bool, error) {
	usable := map[string]bool{}
	if ids == nil {
		return usable, nil
	}
	query := stmt(`SELECT id FROM approvals WHERE status = ? AND expires_at > ? AND id`+s.dialect.Among, string(call.Approved), time.Now().UnixMilli(), jsonIf(true, ids))
	return usable, tx.Query(query, func(row Row) error {
		var id string
		err := row.Scan(&id)
		usable[id] = true
		return err
	})
}
