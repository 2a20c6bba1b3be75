package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Behind a pooler, each transaction may run in another session of the server,
// which other clients use before and after it. So a transaction brings all its
// settings, as local ones, and relies on nothing that an earlier one left.
var (
	// Every statement is written for an index. A plan is kept, and one made
	// while the outbox was empty would go on scanning it through a backlog.
	planning   = `SELECT ` + local("enable_seqscan", "off") + `, ` + local("enable_bitmapscan", "off") + `, ` + local("jit", "off")
	forReading = planning + `, ` + local("application_name", "caphost reader")
	// Given at connection, the name would pass to pgbouncer's next client that
	// has none, whose transaction evict could then end.
	forWriting = planning + `, ` + local("application_name", writerName) + `, ` + local("lock_timeout", millis(lockWait)) +
		`, ` + local("idle_in_transaction_session_timeout", millis(abandoned))

	// A batch with no BEGIN is one transaction all the same.
	openQuery    = []string{forReading}
	openSnapshot = []string{`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`, forReading}
	openLazy     = []string{beginWrite, forWriting + `, ` + local("synchronous_commit", "off")}
	// A stricter setting, such as remote_apply, is the operator's to keep.
	openSynced = []string{beginWrite, forWriting + `, CASE current_setting('synchronous_commit') WHEN 'off' THEN ` + local("synchronous_commit", "on") + ` END`}
)

const beginWrite = `BEGIN ISOLATION LEVEL READ COMMITTED`

// local is SET LOCAL as an expression, so that one statement can hold many.
func local(name, value string) string { return `set_config('` + name + `', '` + value + `', true)` }

// direct is the key, in a connection's data, of whether it has a session of
// the server to itself.
const direct = "direct"

// noteIfDirect finds out whether a new connection ends at PostgreSQL, which
// greets a client with the id of its session's process. A pooler makes one up,
// since requests to cancel must come to the pooler.
func noteIfDirect(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var pid uint32
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid)
	if err != nil || pid != conn.PgConn().PID() {
		return err
	}
	conn.PgConn().CustomData()[direct] = true
	_, err = conn.Exec(ctx, `SET application_name = 'caphost'`) // An operator sees whose the idle session is.
	return err
}

// prepareIfDirect has the server keep a batch's statements with their plans,
// which saves a third of a call's CPU. They outlive the transaction, so
// behind a pooler each statement is sent whole every time.
func prepareIfDirect(ctx context.Context, conn *pgx.Conn, batch *pgx.Batch) error {
	if conn.PgConn().CustomData()[direct] != true {
		return nil
	}
	for _, q := range batch.QueuedQueries {
		// The driver prepares each text once, and then finds it by that text.
		if _, err := conn.Prepare(ctx, q.SQL, q.SQL); err != nil {
			return err
		}
	}
	return nil
}
