package app

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/pins"
	"github.com/caphost/caphost/sdk/hosting"
)

// This file keeps the ledger's record of what providers list, and reads what operators accept.

const listingsEvery = time.Second

// listings is for one goroutine at a time.
type listings struct {
	*host
	revision int64
	// recorded has the digest of each provider's listing that this host last
	// stored. Hosts whose listings differ would otherwise overwrite each other without end.
	recorded map[string]string
}

// record returns what a provider's listing is judged by. The caller holds the lock.
func (h *host) record(provider string, d *hosting.Description) pins.Record {
	if _, known := h.pins[provider]; !known && d != nil && d.Listing != nil {
		h.pins[provider] = pins.First(pins.Of(d))
	}
	return h.pins[provider]
}

// read takes in the records that have changed, and reports whether any had.
func (l *listings) read(ctx context.Context) (bool, error) {
	records, revision, err := l.store.Listings(ctx, l.revision)
	if err != nil {
		return false, fmt.Errorf("reading the providers' accepted tools: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.Copy(l.pins, records)
	l.revision = revision
	return len(records) > 0, nil
}

func (l *listings) follow(ctx context.Context) (time.Duration, error) {
	lists := false
	for _, p := range l.invoker.Snapshot().Catalog.Providers {
		if p.Description == nil || p.Description.Listing == nil {
			continue
		}
		// A host of an earlier release would misread the events.
		if lists = true; l.hosts.Load().Older == 0 {
			if err := l.observe(ctx, p); err != nil {
				return listingsEvery, err
			}
		}
	}
	if !lists {
		return listingsEvery, nil
	}
	changed, err := l.read(ctx)
	if changed {
		l.publish()
	}
	return listingsEvery, err
}

func (l *listings) observe(ctx context.Context, p *catalog.Provider) error {
	// One that was read back from disk has no digest, and was recorded in its time.
	listing := p.Description.Listing
	if listing.Digest == "" || listing.Digest == l.recorded[p.Name] {
		return nil
	}
	l.mu.Lock()
	first := l.pins[p.Name]
	l.mu.Unlock()
	if err := l.store.ObserveListing(ctx, p.Name, first, pins.Of(p.Description), listing.Pinned); err != nil {
		return fmt.Errorf("recording the tools of %q: %w", p.Name, err)
	}
	l.recorded[p.Name] = listing.Digest
	return nil
}

// waitingProblem puts into words what waits for "caphost tools accept".
func waitingProblem(p *catalog.Provider) string {
	names := make([]string, len(p.Waiting))
	for i, c := range p.Waiting {
		names[i] = fmt.Sprintf("%s (%s)", c.Name, c.Kind)
	}
	state := "now claim to be read-only, and stay actions"
	if p.Description.Listing.Pinned {
		state = "are off"
	}
	return fmt.Sprintf(`these %s until "caphost tools accept %s": %s`, state, p.Name, some(names))
}
