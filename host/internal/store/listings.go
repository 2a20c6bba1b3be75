package store

import (
	"context"
	"errors"
	"maps"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/pins"
)

// maxToolEvents bounds the events of one change to a listing. One more counts the rest.
const maxToolEvents = 100

// ErrNoListing means that no host has recorded a listing of the provider.
var ErrNoListing = errors.New("no host has listed that provider's tools")

// Listings returns the records, by provider, that have changed since a revision, and the revision now.
func (s *Store) Listings(ctx context.Context, since int64) (records map[string]pins.Record, revision int64, err error) {
	records, revision = map[string]pins.Record{}, since
	err = s.engine.Query(ctx, stmt(`SELECT provider, revision, record FROM listings WHERE revision > ?`, since), func(row Row) error {
		var provider, text string
		var own int64
		var record pins.Record
		err := errors.Join(row.Scan(&provider, &own, &text), fromJSON(text, &record))
		records[provider], revision = record, max(revision, own)
		return err
	})
	return records, revision, err
}

// ObserveListing records what a provider lists, with an event for each change.
// If it has no record yet, first takes that place.
func (s *Store) ObserveListing(ctx context.Context, provider string, first pins.Record, listed pins.Marks, pinned bool) error {
	host := access.Actor{Transport: "host"}
	return s.changeListing(ctx, provider, func(last *pins.Record) (_ pins.Record, events []Stmt, _ error) {
		if last == nil {
			last, events = &first, report(ledger.TypeTool+string(pins.Accepted), "", host, ledger.Facts{Provider: provider, Count: int64(len(first.Seen))})
		}
		next, changes := last.Observe(listed, pinned)
		return next, append(events, toolEvents(provider, changes, host)...), nil
	})
}

// AcceptListing accepts what was last recorded of a provider, and returns what
// had been waiting. Its refusal is ErrNoListing.
func (s *Store) AcceptListing(ctx context.Context, provider string, by access.Actor) (waited []pins.Change, err error) {
	err = s.changeListing(ctx, provider, func(last *pins.Record) (next pins.Record, _ []Stmt, _ error) {
		if last == nil {
			return next, nil, ErrNoListing
		}
		next, waited = last.Accept()
		accepted := make([]pins.Change, len(waited))
		for i, c := range waited {
			accepted[i] = pins.Change{Name: c.Name, Kind: pins.Accepted}
		}
		return next, toolEvents(provider, accepted, by), nil
	})
	return waited, err
}

// changeListing stores what change makes of a provider's record, which is nil if it has none.
func (s *Store) changeListing(ctx context.Context, provider string, change func(*pins.Record) (pins.Record, []Stmt, error)) error {
	return s.engine.Write(ctx, Synced, func(tx Tx) error {
		// One lock for all providers makes revisions commit in their order.
		if err := s.lock(tx, "listings"); err != nil {
			return err
		}
		var text string
		var last *pins.Record
		if err := errors.Join(tx.Query(stmt(`SELECT record FROM listings WHERE provider = ?`, provider), into(&text)), fromJSON(text, &last)); err != nil {
			return err
		}
		next, events, err := change(last)
		if err != nil || last != nil && maps.Equal(last.Seen, next.Seen) && maps.Equal(last.Accepted, next.Accepted) {
			return err
		}
		_, err = tx.Exec(append(events, stmt(`INSERT INTO listings (provider, revision, record) VALUES (?, (SELECT COALESCE(MAX(revision), 0) + 1 FROM listings), ?)
			ON CONFLICT (provider) DO UPDATE SET revision = excluded.revision, record = excluded.record`, provider, jsonIf(true, next)))...)
		return err
	})
}

func toolEvents(provider string, changes []pins.Change, by access.Actor) (events []Stmt) {
	rest := map[pins.Kind]int64{}
	for i, c := range changes {
		if i < maxToolEvents {
			events = append(events, report(ledger.TypeTool+string(c.Kind), "", by, ledger.Facts{Provider: provider, Capability: c.Name})...)
		} else {
			rest[c.Kind]++
		}
	}
	for kind, count := range rest {
		events = append(events, report(ledger.TypeTool+string(kind), "", by, ledger.Facts{Provider: provider, Count: count})...)
	}
	return events
}
