package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// enqueue returns the statements that put messages in the outbox. A parcel's
// contents have a table of their own, so that its progress is a small row.
func enqueue(boot string, messages []ledger.Message) []Stmt {
	var stmts []Stmt
	for parcel := range slices.Chunk(messages, ledger.ParcelSize) {
		id := call.ParcelID.New(time.Now())
		stmts = append(stmts,
			stmt(`INSERT INTO outbox (id, boot, size, usage_awaits, audit_awaits, sent_at, stream_seq) VALUES (?, ?, ?, ?, ?, 0, 0)`,
				id, boot, int64(len(parcel)), int64(ledger.UsageConsumer.Awaited(parcel)), int64(ledger.AuditConsumer.Awaited(parcel))),
			stmt(`INSERT INTO parcels (id, messages) VALUES (?, ?)`, id, ledger.Pack(parcel)))
	}
	return stmts
}

// report returns the statements that tell of what someone did. The event is
// owned by no boot, so whichever host is running relays it.
func report(eventType, tenant string, by access.Actor, facts ledger.Facts) []Stmt {
	return enqueue("", []ledger.Message{ledger.NewEvent(eventType, time.Now(), originOf(tenant, by), facts).Message()})
}

func originOf(tenant string, by access.Actor) ledger.Origin {
	return ledger.Origin{Tenant: tenant, RequestID: call.RequestID.New(time.Now()), KeyID: by.KeyID, Transport: by.Transport, Subject: by.Subject}
}

// Unsent implements events.Outbox.
func (s *Store) Unsent(ctx context.Context, boot string, limit int) ([]ledger.Parcel, error) {
	return s.parcels(ctx, stmt(`SELECT id, messages, CAST(-1 AS BIGINT) FROM outbox JOIN parcels USING (id)
		WHERE sent_at = 0 AND `+s.ownedOrOrphaned()+` ORDER BY id LIMIT ?`, boot, int64(limit)))
}

// Missed implements events.Outbox.
func (s *Store) Missed(ctx context.Context, boot string, p ledger.Progress, sentBefore time.Time, limit int) ([]ledger.Parcel, error) {
	return s.parcels(ctx, stmt(`SELECT id, messages, usage_awaits | audit_awaits FROM outbox JOIN parcels USING (id)
		WHERE sent_at > 0 AND sent_at < ? AND `+s.ownedOrOrphaned()+`
			AND (stream_seq > ? OR usage_awaits <> 0 AND stream_seq <= ? OR audit_awaits <> 0 AND stream_seq <= ?)
		ORDER BY sent_at LIMIT ?`, sentBefore.UnixMilli(), boot, p.End, p.Usage, p.Audit, int64(limit)))
}

func (s *Store) parcels(ctx context.Context, query Stmt) ([]ledger.Parcel, error) {
	var parcels []ledger.Parcel
	err := s.engine.Query(ctx, query, func(row Row) error {
		var p ledger.Parcel
		var packed []byte
		err := row.Scan(&p.ID, &packed, (*int64)(&p.Due))
		p.Messages = ledger.Unpack(packed)
		parcels = append(parcels, p)
		return err
	})
	return parcels, err
}

// Sent implements events.Outbox.
func (s *Store) Sent(ctx context.Context, streamSeqs map[string]int64) error {
	now := time.Now().UnixMilli()
	var stmts []Stmt
	for _, id := range slices.Sorted(maps.Keys(streamSeqs)) {
		stmts = append(stmts, stmt(`UPDATE outbox SET sent_at = ?, stream_seq = ? WHERE id = ?`, now, streamSeqs[id], id), discard(id))
	}
	_, err := s.exec(ctx, Lazy, stmts...)
	return err
}

// discard deletes a parcel if it has been sent and nobody awaits it.
func discard(id string) Stmt {
	return stmt(`DELETE FROM outbox WHERE id = ? AND sent_at > 0 AND usage_awaits = 0 AND audit_awaits = 0`, id)
}

// receive strikes a consumer's receipts off the outbox, and returns the items
// whose receipts were still awaited, once each.
func receive[T any](s *Store, tx Tx, consumer ledger.Consumer, items []T, receipt func(*T) ledger.Receipt) ([]T, error) {
	column := string(consumer) + "_awaits"
	named := make([]string, len(items))
	for i := range items {
		named[i] = receipt(&items[i]).Parcel
	}
	list, err := json.Marshal(slices.Compact(named))
	if err != nil {
		return nil, err
	}
	var ids []string
	awaits := map[string]ledger.Mask{}
	query := stmt(`SELECT id, `+column+` FROM outbox WHERE id`+s.dialect.Among+` ORDER BY id`+s.dialect.ForUpdate, string(list))
	err = tx.Query(query, func(row Row) error {
		var id string
		var mask int64
		err := row.Scan(&id, &mask)
		ids, awaits[id] = append(ids, id), ledger.Mask(mask)
		return err
	})
	if err != nil {
		return nil, err
	}
	fresh := make([]T, 0, len(items))
	for i := range items {
		if r := receipt(&items[i]); awaits[r.Parcel].Has(r.Index) {
			awaits[r.Parcel] &^= 1 << r.Index
			fresh = append(fresh, items[i])
		}
	}
	var stmts []Stmt
	for _, id := range ids {
		stmts = append(stmts, stmt(`UPDATE outbox SET `+column+` = ? WHERE id = ?`, int64(awaits[id]), id), discard(id))
	}
	_, err = tx.Exec(stmts...)
	return fresh, err
}

// Backlog is how many events are in parcels that wait for each reader.
type Backlog struct {
	Unsent int64 `json:"unsent"`
	Usage  int64 `json:"usage"`
	Audit  int64 `json:"audit"`
}

// Backlog measures the outbox. It is zero once every event has been published
// and stored by both consumers.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) { return s.BacklogOf(ctx, "") }

// BacklogOf measures one boot's part of the outbox.
func (s *Store) BacklogOf(ctx context.Context, boot string) (b Backlog, err error) {
	sum := func(condition string) string {
		return `CAST(COALESCE(SUM(CASE WHEN ` + condition + ` THEN size ELSE 0 END), 0) AS BIGINT)`
	}
	query := stmt(`SELECT ` + sum("sent_at = 0") + `, ` + sum("usage_awaits <> 0") + `, ` + sum("audit_awaits <> 0") + ` FROM outbox WHERE TRUE`)
	query.and("boot = ?", boot)
	err = s.engine.Query(ctx, query, into(&b.Unsent, &b.Usage, &b.Audit))
	return b, err
}
