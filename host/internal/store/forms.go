package store

import (
	"context"
	"time"
)

const (
	// FormLifetime is how long a form of the console is remembered after it was sent.
	FormLifetime = 12 * time.Hour
	// secretLifetime is long enough for the second half of a double click.
	secretLifetime = time.Minute
)

// SentForm is what became of a form. The zero value is one that is not remembered.
type SentForm struct {
	SentAt time.Time
	// Answer is nil until there is one. SecretAnswer is nil unless the
	// answer had a secret in it, and the form was sent within the last minute.
	Answer, SecretAnswer []byte
}

// ClaimForm notes that a form was sent, and reports whether that was the first time.
func (s *Store) ClaimForm(ctx context.Context, id string, now time.Time) (first bool, err error) {
	changed, err := s.exec(ctx, Synced, stmt(`INSERT INTO forms (id, sent_at) VALUES (?, ?) ON CONFLICT DO NOTHING`, id, now.UnixMilli()))
	return err == nil && changed[0] == 1, err
}

// AnswerForm keeps the answer to a form that was claimed. secret may be nil.
func (s *Store) AnswerForm(ctx context.Context, id string, answer, secret []byte) error {
	stmts := []Stmt{stmt(`UPDATE forms SET answer = ? WHERE id = ?`, answer, id)}
	if secret != nil {
		stmts = append(stmts, stmt(`UPDATE forms SET secret_answer = ? WHERE id = ?`, secret, id))
	}
	_, err := s.exec(ctx, Lazy, stmts...)
	return err
}

// SentForm returns what became of a form.
func (s *Store) SentForm(ctx context.Context, id string, now time.Time) (f SentForm, err error) {
	var ms int64
	err = s.engine.Query(ctx, stmt(`SELECT sent_at, answer, CASE WHEN sent_at > ? THEN secret_answer END FROM forms WHERE id = ?`,
		now.Add(-secretLifetime).UnixMilli(), id), into(&ms, &f.Answer, &f.SecretAnswer))
	f.SentAt = time.Time(fromMillis(ms))
	return f, err
}

// PruneForms erases the secrets and the forms whose time is over.
func (s *Store) PruneForms(ctx context.Context, now time.Time) error {
	const secrets, forms = ` WHERE secret_answer IS NOT NULL AND sent_at <= ?`, ` WHERE sent_at <= ?`
	secretsBy, formsBy := now.Add(-secretLifetime).UnixMilli(), now.Add(-FormLifetime).UnixMilli()
	var due bool // There seldom is anything, and asking spares the ledger's writer.
	err := s.engine.Query(ctx, stmt(`SELECT EXISTS (SELECT 1 FROM forms`+secrets+`) OR EXISTS (SELECT 1 FROM forms`+forms+`)`, secretsBy, formsBy), into(&due))
	if err == nil && due {
		_, err = s.exec(ctx, Lazy, stmt(`UPDATE forms SET secret_answer = NULL`+secrets, secretsBy), stmt(`DELETE FROM forms`+forms, formsBy))
	}
	return err
}
