package store

import (
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/ledger"
)

// Recorded arguments never enter the stream, which outside consumers read. They
// are committed beside their call's first event, and moved into its entry with its last.

// keepSent returns what stores the recorded arguments of the writes that were applied.
func keepSent(writes []*ledger.Write) (stmts []Stmt) {
	for _, w := range writes {
		if w.Sent.Arguments != nil && w.Verdict == ledger.Written {
			stmts = append(stmts, stmt(`INSERT INTO sent_arguments (request_id, arguments) VALUES (?, ?) ON CONFLICT DO NOTHING`, w.Sent.RequestID, string(w.Sent.Arguments)))
		}
	}
	return stmts
}

// takeSent gives additions the arguments that wait for them.
func (s *Store) takeSent(tx Tx, additions []audit.Addition) error {
	var ids []string
	var waiting map[string]*audit.Entry
	for i := range additions {
		if a := &additions[i]; a.HasArguments {
			if ids = append(ids, a.RequestID); waiting == nil {
				waiting = map[string]*audit.Entry{}
			}
			waiting[a.RequestID] = &a.Entry
		}
	}
	if ids == nil {
		return nil
	}
	return tx.Query(stmt(`DELETE FROM sent_arguments WHERE request_id`+s.dialect.Among+` RETURNING request_id, arguments`, jsonIf(true, ids)), func(row Row) error {
		var id, arguments string
		if err := row.Scan(&id, &arguments); err != nil {
			return err
		}
		waiting[id].Arguments = []byte(arguments)
		return nil
	})
}
