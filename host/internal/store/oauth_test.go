package store_test

import (
	"crypto/sha256"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/store"
)

func oauthSignInsAreChangedInTurnListedAndPruned(t *testing.T, open func() *store.Store) {
	ctx, one, two := t.Context(), open().SignIns(), open().SignIns()
	now := time.Now().Truncate(time.Millisecond).UTC()
	hash := func(text string) access.Hash { return sha256.Sum256([]byte(text)) }
	for _, id := range []string{"sin_a", "sin_b", "sin_c"} {
		in := &oauth.SignIn{
			ID: id, Tenant: "acme", Subject: call.Subject{Sub: "sub of " + id, Issuer: "https://login.example"}, Person: id + "@example.com", Groups: []string{"a\x00", "b"},
			ClientID: "client", ClientName: "100% App", Redirect: "https://app.example/", Challenge: "challenge", Code: hash(id + " code"), Family: hash(id + " family"),
			CreatedAt: call.Time(now), ExpiresAt: call.Time(now.Add(time.Hour)), CheckedAt: call.Time(now), AskedAt: call.Time(now), Asking: true, Sealed: []byte{0, 255},
		}
		ok(t, one.Add(ctx, in))
		for _, by := range []oauth.Lookup{{ID: id}, {Code: in.Code}, {Family: in.Family}} {
			same(t, "sign-in", must.Get(two.Find(ctx, by)), in)
		}
	}
	listed := func(f store.SignInFilter) (ids string) {
		for _, in := range must.Get(two.List(ctx, f)) {
			ids += in.ID[4:]
		}
		return ids
	}
	same(t, "with unused codes", listed(store.SignInFilter{})+"/"+listed(store.SignInFilter{Unused: true}), "/cba")

	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			id := "sin_" + "abc"[i%3:][:1]
			_, err := []store.SignIns{one, two}[i%2].Change(ctx, id, func(in *oauth.SignIn) ([]oauth.Token, error) {
				in.Sealed, in.RefreshedAt = append(in.Sealed, 1), call.Time(now)
				return []oauth.Token{{Hash: hash(id), Expires: now.Add(time.Duration(1+i) * time.Minute)}}, nil
			})
			ok(t, err)
		})
	}
	all.Wait()
	in, expires, err := one.ByToken(ctx, hash("sin_a"))
	must.Succeed(t, err)
	same(t, "changes", len(in.Sealed), 2+4)
	same(t, "the shortest life", expires.Sub(now), time.Minute)
	for f, want := range map[store.SignInFilter]string{
		{Limit: 2}: "cb", {After: "sin_b"}: "a", {Tenant: "other"}: "", {Who: "SIN_B@example.com"}: "b", {Who: "sub of sin_c"}: "c", {Who: "example.com"}: "",
		{Text: "0% app"}: "cba", {Text: "1%0"}: "", {Text: "_A@"}: "a", {Text: "app\u3000sin_b"}: "b", {Before: "sin_a"}: "cb", {Before: "sin_a", Limit: 1}: "b",
	} {
		same(t, f.Who+f.Text+f.After, listed(f), want)
	}

	same(t, "the count", must.Get(two.Count(ctx, store.SignInFilter{After: "sin_b", Limit: 1})), 3)

	ok(t, errors.Join(one.Revoke(ctx, "sin_b", access.Actor{}), two.Revoke(ctx, "sin_b", access.Actor{})))
	same(t, "revoked", must.Get(two.RevokedWithin(ctx, time.Hour)), map[string]bool{"sin_b": true})
	same(t, "in force", listed(store.SignInFilter{}), "ca")
	_, err = one.Change(ctx, "sin_b", nil)
	same(t, "changing it", err, oauth.ErrNoSignIn)
	same(t, "revoking another", one.Revoke(ctx, "sin_z", access.Actor{}), oauth.ErrNoSignIn)

	must.Get(one.Prune(ctx, now.Add(2*time.Hour)))
	_, _, err = one.ByToken(ctx, hash("sin_a"))
	same(t, "a pruned token", err, oauth.ErrNoSignIn)
	same(t, "pruned", listed(store.SignInFilter{}), "")
	same(t, "still told to other hosts", len(must.Get(two.RevokedWithin(ctx, time.Hour))), 1)
}
