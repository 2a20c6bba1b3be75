package store_test

import (
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store"
)

func aFormIsClaimedOnceAndItsSecretErased(t *testing.T, open func() *store.Store) {
	s, other, ctx := open(), open(), t.Context()
	kept := func(at time.Time) []any {
		f := must.Get(other.SentForm(ctx, "a", at))
		return []any{f.SentAt.Equal(epoch), string(f.Answer), string(f.SecretAnswer)}
	}
	same(t, "the claims", []bool{must.Get(s.ClaimForm(ctx, "a", epoch)), must.Get(other.ClaimForm(ctx, "a", epoch))}, []bool{true, false})
	same(t, "before the answer", kept(epoch), []any{true, "", ""})
	ok(t, s.AnswerForm(ctx, "a", []byte("made"), []byte("secret")))
	ok(t, s.PruneForms(ctx, epoch.Add(time.Second)))
	same(t, "at once", kept(epoch), []any{true, "made", "secret"})
	same(t, "a minute later", kept(epoch.Add(time.Minute)), []any{true, "made", ""})
	ok(t, s.PruneForms(ctx, epoch.Add(time.Minute)))
	same(t, "once pruned", kept(epoch), []any{true, "made", ""})
	ok(t, s.PruneForms(ctx, epoch.Add(store.FormLifetime)))
	same(t, "in the end", kept(epoch), []any{false, "", ""})
}
