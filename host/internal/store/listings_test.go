package store_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/pins"
	"github.com/caphost/caphost/host/internal/store"
)

func theFirstListingIsTrustedByEveryHost(t *testing.T, open func() *store.Store) {
	ctx, one, other, operator := t.Context(), open(), open(), access.Actor{Transport: "cli"}
	if _, err := one.AcceptListing(ctx, "p", operator); !errors.Is(err, store.ErrNoListing) {
		t.Fatal(err)
	}
	first, changed := pins.Marks{"a": {Digest: "1", Action: true}}, pins.Marks{"a": {Digest: "2"}}
	must.Succeed(t, one.ObserveListing(ctx, "p", pins.First(first), first, true))
	must.Succeed(t, other.ObserveListing(ctx, "p", pins.First(changed), changed, true))
	records, revision, err := one.Listings(ctx, 0)
	if err != nil || !maps.Equal(records["p"].Accepted, first) || !maps.Equal(records["p"].Seen, changed) {
		t.Fatalf("got %v, %v", records, err)
	}
	must.Succeed(t, one.ObserveListing(ctx, "p", pins.First(first), changed, true))
	if records, _, err := one.Listings(ctx, revision); err != nil || len(records) > 0 {
		t.Fatalf("with nothing new, got %v, %v", records, err)
	}
	waited := must.Get(other.AcceptListing(ctx, "p", operator))
	records, _, err = one.Listings(ctx, revision)
	if err != nil || !slices.Equal(waited, []pins.Change{{Name: "a", Kind: pins.Relaxed}}) || !maps.Equal(records["p"].Accepted, changed) {
		t.Errorf("after %v, got %v, %v", waited, records, err)
	}
}
