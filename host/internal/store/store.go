// Package store holds all the SQL, written once for every database. What
// differs between databases is an Engine, in a package beneath this one.
//
// Statements use ? for parameters, and store times as Unix milliseconds.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/call"
)

// Durability says whether a transaction must survive a power cut.
type Durability int

const (
	// Synced is for what a client or a provider is about to rely on.
	Synced Durability = iota
	// Lazy is for what would be done again if it were lost. The transaction
	// is still atomic, and is lost only together with all later ones.
	Lazy
	// Bulk is Lazy for a piece of a large result, which must hold up no other.
	Bulk
)

// Engine is one database. It is safe for concurrent use.
type Engine interface {
	// Write runs fn in a transaction, and commits if it returns nil. It may
	// roll back and run fn again, so fn must start afresh each time.
	Write(ctx context.Context, durability Durability, fn func(Tx) error) error
	// Snapshot runs fn on one unchanging view of the database.
	Snapshot(ctx context.Context, fn func(Reader) error) error
	// Query runs one statement that only reads.
	Query(ctx context.Context, s Stmt, each func(Row) error) error
	// Poll is Query on a connection that nothing else uses, so that no read delays a revocation.
	Poll(ctx context.Context, s Stmt, each func(Row) error) error
	// Shrink gives the disk back some of the database's free space, knowing how much
	// the disk has and whether that is little. It returns how much the database
	// still has, and whether another step would give more.
	Shrink(ctx context.Context, diskFree int64, low bool) (spare int64, more bool, err error)
	Dialect() Dialect
	Close() error
}

// Dialect is the SQL that the databases spell differently.
type Dialect struct {
	// Now is the database's clock.
	Now string
	// ForUpdate ends a SELECT whose rows the transaction goes on to change.
	ForUpdate string
	// Lock holds the lock with the parameter's number until the transaction
	// ends. It is empty where there is one writer at a time.
	Lock string
	// Among follows a column that must be one of a JSON array of strings.
	Among string
	// ByInvocation finds an execution by the parameters tenant and invocation id.
	ByInvocation string
}

// Reader runs queries, one at a time.
type Reader interface {
	Query(s Stmt, each func(Row) error) error
}

// Tx is an open transaction.
type Tx interface {
	Reader
	// Exec runs statements in order, in one round trip where there are round
	// trips, and returns how many rows each changed.
	Exec(stmts ...Stmt) ([]int64, error)
}

// Stmt is a statement with its parameters.
type Stmt struct {
	SQL  string
	Args []any
}

// Row is the current row of a query.
type Row interface {
	Scan(dest ...any) error
}

// Store serves the ledger, the outbox, approvals, keys, usage and the call log.
type Store struct {
	engine  Engine
	dialect Dialect
	id      string

	pruning sync.Mutex
	pruned  pruned
}

// New returns the Store in an engine whose schema is current, and takes over
// closing it.
func New(ctx context.Context, engine Engine) (*Store, error) {
	s := &Store{engine: engine, dialect: engine.Dialect()}
	var state string
	err := engine.Query(ctx, stmt(`SELECT id, state FROM ledger`), into(&s.id, &state))
	switch {
	case err != nil:
		err = fmt.Errorf("reading the ledger's id: %w", err)
	case state == Moved:
		err = errors.New("the embedded ledger was moved to PostgreSQL; set ledger.url to that database")
	case strings.HasPrefix(state, Arriving):
		err = errors.New("a move into this database has not finished; run caphost migrate again")
	default:
		return s, nil
	}
	_ = engine.Close()
	return nil, err
}

// The states of a ledger that must not be used, so that it is never in use in
// two places. One that is in use has an empty state.
const (
	Moved    = "moved"
	Arriving = "arriving" // and what is being copied
)

// ID tells this ledger from every other. Backups keep it.
func (s *Store) ID() string { return s.id }

// Close releases the database.
func (s *Store) Close() error { return s.engine.Close() }

func stmt(sql string, args ...any) Stmt { return Stmt{sql, args} }

// and narrows a query, unless value is empty.
func (s *Stmt) and(condition, value string) {
	if value != "" {
		s.SQL += " AND " + condition
		s.Args = append(s.Args, value)
	}
}

func into(dest ...any) func(Row) error {
	return func(r Row) error { return r.Scan(dest...) }
}

// exec runs statements in a transaction of their own.
func (s *Store) exec(ctx context.Context, durability Durability, stmts ...Stmt) (changed []int64, err error) {
	err = s.engine.Write(ctx, durability, func(tx Tx) error {
		changed, err = tx.Exec(stmts...)
		return err
	})
	return changed, err
}

func toMillis(t call.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return time.Time(t).UnixMilli()
}

func fromMillis(ms int64) call.Time {
	if ms == 0 {
		return call.Time{}
	}
	return call.Time(time.UnixMilli(ms).UTC())
}

// jsonIf returns the text of a column that holds JSON, or is empty.
func jsonIf[T any](present bool, value T) string {
	if !present {
		return ""
	}
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // The types are ours.
	return string(text)
}

// fromJSON reads what jsonIf wrote.
func fromJSON[T any](text string, value *T) error {
	if text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), value)
}
