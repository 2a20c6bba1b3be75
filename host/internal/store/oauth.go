package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/oauth"
)

// SignIns is the part of the store that implements oauth.Store.
type SignIns struct{ s *Store }

// SignIns returns those made through OAuth or the company's provider.
func (s *Store) SignIns() SignIns { return SignIns{s} }

const (
	fixedSignInColumns = `id, console, key_id, key_hash, issuer, subject, person, client_id, client_name, redirect_uri, challenge, created_at`
	// changingSignInColumns are in the order of changing.
	changingSignInColumns = `tenant, member_of, code_hash, family_hash, sealed, refreshed_at, expires_at, checked_at, asked_at, asking`
	selectSignIns         = `SELECT ` + fixedSignInColumns + `, ` + changingSignInColumns + `, revoked_at`
)

func changing(in *oauth.SignIn) []any {
	return []any{
		in.Tenant, jsonIf(in.Groups != nil, in.Groups), in.Code[:], in.Family[:], base64.StdEncoding.EncodeToString(in.Sealed),
		toMillis(in.RefreshedAt), toMillis(in.ExpiresAt), toMillis(in.CheckedAt), toMillis(in.AskedAt), in.Asking,
	}
}

func placeholders(n int) string { return strings.Repeat(", ?", n)[2:] }

// collectSignIns scans any further columns into more.
func collectSignIns(all *[]*oauth.SignIn, more ...any) func(Row) error {
	return func(row Row) error {
		var in oauth.SignIn
		var key, code, family []byte
		var groups, sealed string
		var created, refreshed, expires, checked, asked, revoked int64
		err := row.Scan(append([]any{
			&in.ID, &in.Console, &in.KeyID, &key, &in.Issuer, &in.Sub, &in.Person, &in.ClientID, &in.ClientName, &in.Redirect, &in.Challenge, &created,
			&in.Tenant, &groups, &code, &family, &sealed, &refreshed, &expires, &checked, &asked, &in.Asking, &revoked,
		}, more...)...)
		if err != nil {
			return err
		}
		copy(in.KeyHash[:], key)
		copy(in.Code[:], code)
		copy(in.Family[:], family)
		in.CreatedAt, in.RefreshedAt, in.ExpiresAt = fromMillis(created), fromMillis(refreshed), fromMillis(expires)
		in.CheckedAt, in.AskedAt, in.Revoked = fromMillis(checked), fromMillis(asked), revoked != 0
		in.Sealed, err = base64.StdEncoding.DecodeString(sealed)
		*all = append(*all, &in)
		return cmp.Or(err, fromJSON(groups, &in.Groups))
	}
}

func onlySignIn(all []*oauth.SignIn, err error) (*oauth.SignIn, error) {
	if err != nil || len(all) == 0 {
		return nil, cmp.Or(err, oauth.ErrNoSignIn)
	}
	return all[0], nil
}

// Add implements oauth.Store. Hosts that add at the same moment can pass the limit by one each.
func (t SignIns) Add(ctx context.Context, in *oauth.SignIn) error {
	values := append([]any{
		in.Owner(), in.ID, in.Console, in.KeyID, in.KeyHash[:], in.Issuer, in.Sub, in.Person, in.ClientID, in.ClientName, in.Redirect, in.Challenge, toMillis(in.CreatedAt),
	}, changing(in)...)
	return t.s.engine.Write(ctx, Synced, func(tx Tx) error {
		var held int64
		if err := tx.Query(stmt(`SELECT COUNT(*) FROM oauth_sign_ins WHERE owner = ?`, in.Owner()), into(&held)); err != nil || held >= oauth.MaxSignIns {
			return cmp.Or(err, oauth.ErrTooMany)
		}
		_, err := tx.Exec(stmt(`INSERT INTO oauth_sign_ins (owner, `+fixedSignInColumns+`, `+changingSignInColumns+`) VALUES (`+placeholders(len(values))+`)`, values...))
		return err
	})
}

// Find implements oauth.Store.
func (t SignIns) Find(ctx context.Context, by oauth.Lookup) (*oauth.SignIn, error) {
	const from = selectSignIns + ` FROM oauth_sign_ins WHERE `
	query := stmt(from+`id = ?`, by.ID)
	if by.Code != (access.Hash{}) {
		query = stmt(from+`code_hash = ?`, by.Code[:])
	} else if by.Family != (access.Hash{}) {
		query = stmt(from+`family_hash = ?`, by.Family[:])
	}
	var found []*oauth.SignIn
	err := t.s.engine.Query(ctx, query, collectSignIns(&found))
	return onlySignIn(found, err)
}

// ByToken implements oauth.Store.
func (t SignIns) ByToken(ctx context.Context, token access.Hash) (*oauth.SignIn, time.Time, error) {
	var found []*oauth.SignIn
	var expires int64
	err := t.s.engine.Query(ctx, stmt(selectSignIns+`, ends FROM (SELECT sign_in, expires_at AS ends FROM oauth_tokens WHERE hash = ?) AS token
		JOIN oauth_sign_ins ON id = sign_in`, token[:]), collectSignIns(&found, &expires))
	in, err := onlySignIn(found, err)
	return in, time.UnixMilli(expires), err
}

func (t SignIns) lock(tx Tx, id string) (*oauth.SignIn, error) {
	var found []*oauth.SignIn
	err := tx.Query(stmt(selectSignIns+` FROM oauth_sign_ins WHERE id = ?`+t.s.dialect.ForUpdate, id), collectSignIns(&found))
	return onlySignIn(found, err)
}

// Change implements oauth.Store. A sign-in's first tokens are reported in an event.
func (t SignIns) Change(ctx context.Context, id string, edit func(*oauth.SignIn) ([]oauth.Token, error)) (in *oauth.SignIn, err error) {
	err = t.s.engine.Write(ctx, Synced, func(tx Tx) (err error) {
		if in, err = t.lock(tx, id); err != nil || in.Revoked {
			return cmp.Or(err, oauth.ErrNoSignIn)
		}
		unused := in.RefreshedAt.IsZero()
		tokens, err := edit(in)
		if err != nil {
			return err
		}
		values := changing(in)
		stmts := []Stmt{stmt(`UPDATE oauth_sign_ins SET (`+changingSignInColumns+`) = (`+placeholders(len(values))+`) WHERE id = ?`, append(values, id)...)}
		for _, token := range tokens {
			stmts = append(stmts, stmt(`INSERT INTO oauth_tokens (hash, sign_in, issued_at, expires_at) VALUES (?, ?, ?, ?)
				ON CONFLICT (hash) DO UPDATE SET expires_at = excluded.expires_at WHERE excluded.expires_at < oauth_tokens.expires_at`,
				token.Hash[:], id, toMillis(in.RefreshedAt), token.Expires.UnixMilli()))
		}
		stmts = append(stmts, stmt(`DELETE FROM oauth_tokens WHERE sign_in = ? AND issued_at <=
			(SELECT issued_at FROM oauth_tokens WHERE sign_in = ? ORDER BY issued_at DESC LIMIT 1 OFFSET ?)`, id, id, int64(oauth.MaxTokens)))
		if unused && !in.RefreshedAt.IsZero() {
			by := access.Actor{Transport: "http", KeyID: in.KeyID, Subject: in.Subject}
			if in.Console {
				by.Transport = "console"
			}
			stmts = append(stmts, report(ledger.TypeSignedIn, in.Tenant, by, ledger.Facts{TargetKeyID: id})...)
		}
		_, err = tx.Exec(stmts...)
		return err
	})
	return in, err
}

// Revoke implements oauth.Store. The row stays for a while, to tell the other hosts.
func (t SignIns) Revoke(ctx context.Context, id string, by access.Actor) error {
	return t.s.engine.Write(ctx, Synced, func(tx Tx) error {
		in, err := t.lock(tx, id)
		if err != nil || in.Revoked {
			return err
		}
		_, err = tx.Exec(append(report(ledger.TypeSignedOut, in.Tenant, by, ledger.Facts{TargetKeyID: id}),
			stmt(`UPDATE oauth_sign_ins SET revoked_at = `+t.s.dialect.Now+`, expires_at = ?, sealed = '' WHERE id = ?`, time.Now().Add(oauth.KeepRevoked).UnixMilli(), id),
			stmt(`DELETE FROM oauth_tokens WHERE sign_in = ?`, id))...)
		return err
	})
}

// RevokedWithin implements oauth.Store.
func (t SignIns) RevokedWithin(ctx context.Context, span time.Duration) (map[string]bool, error) {
	ids := map[string]bool{}
	err := t.s.engine.Poll(ctx, stmt(`SELECT id FROM oauth_sign_ins WHERE revoked_at > `+t.s.dialect.Now+` - ?`, span.Milliseconds()), func(row Row) error {
		var id string
		err := row.Scan(&id)
		ids[id] = true
		return err
	})
	return ids, err
}

// SignInFilter narrows a list of sign-ins. What is empty matches all.
type SignInFilter struct {
	Tenant string
	// Who is all of a key's id, a subject or a person's name, and each word of Text any part
	// of those, of an id, a tenant or a client's name. Letter case counts only in a subject.
	Who, Text string
	// Unused adds those whose code has yet to be used.
	Unused bool
	// After is the last of the page before, or Before the first of the page after.
	After, Before string
	Limit         int64
}

// List returns those that are in force, newest first.
func (t SignIns) List(ctx context.Context, f SignInFilter) (found []*oauth.SignIn, err error) {
	query, order := f.matching(selectSignIns), ` ORDER BY created_at DESC, id DESC`
	query.and(`(created_at, id) < (SELECT created_at, id FROM oauth_sign_ins WHERE id = ?)`, f.After)
	if query.and(`(created_at, id) > (SELECT created_at, id FROM oauth_sign_ins WHERE id = ?)`, f.Before); f.Before != "" {
		order = ` ORDER BY created_at, id`
	}
	if query.SQL += order; f.Limit > 0 {
		query.SQL, query.Args = query.SQL+` LIMIT ?`, append(query.Args, f.Limit)
	}
	if err = t.s.engine.Query(ctx, query, collectSignIns(&found)); f.Before != "" {
		slices.Reverse(found)
	}
	return found, err
}

// Count returns how many List has on all its pages.
func (t SignIns) Count(ctx context.Context, f SignInFilter) (n int64, err error) {
	err = t.s.engine.Query(ctx, f.matching(`SELECT COUNT(*)`), into(&n))
	return n, err
}

func (f SignInFilter) matching(selection string) Stmt {
	query := stmt(selection+` FROM oauth_sign_ins WHERE revoked_at = 0 AND expires_at > ?
		AND (key_id = '' OR EXISTS (SELECT 1 FROM keys WHERE keys.id = key_id AND keys.revoked_at = 0))`, time.Now().UnixMilli())
	if !f.Unused {
		query.SQL += ` AND refreshed_at <> 0`
	}
	query.and(`tenant = ?`, f.Tenant)
	if f.Who != "" {
		query.SQL += ` AND (subject = ? OR LOWER(?) IN (key_id, LOWER(person)))`
		query.Args = append(query.Args, f.Who, f.Who)
	}
	for word := range strings.FieldsSeq(f.Text) {
		query.and(`LOWER(id || ' ' || tenant || ' ' || key_id || ' ' || subject || ' ' || person || ' ' || client_name) LIKE LOWER(?) ESCAPE '!'`,
			"%"+strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(word)+"%")
	}
	return query
}

// Prune deletes a few of the sign-ins and tokens that have expired, and reports whether there may be more.
func (t SignIns) Prune(ctx context.Context, now time.Time) (more bool, err error) {
	changed, err := t.s.exec(ctx, Lazy,
		stmt(`DELETE FROM oauth_tokens WHERE hash IN (SELECT hash FROM oauth_tokens WHERE expires_at <= ? LIMIT ?)`, now.UnixMilli(), int64(pruneStep)),
		stmt(`DELETE FROM oauth_sign_ins WHERE id IN (SELECT id FROM oauth_sign_ins WHERE expires_at <= ? LIMIT ?) AND expires_at <= ?`, now.UnixMilli(), int64(pruneStep), now.UnixMilli()))
	return err == nil && slices.Max(changed) == pruneStep, err
}
