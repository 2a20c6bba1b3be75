package oauth_test

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/store"
)

func TestACodeNeedsItsVerifierAndItsClient(t *testing.T) {
	r := newRig(t)
	_, key := r.key("lab", 0)
	code := r.codeFor(key)
	for _, c := range [][3]string{
		{"code_verifier", "", "invalid_grant"}, {"code_verifier", verifier + "x", "invalid_grant"}, {"client_id", r.clientID + "x", "invalid_grant"},
		{"client_id", "", "invalid_request"}, {"resource", "https://other.example/v1/mcp", "invalid_target"}, {"grant_type", "client_credentials", "unsupported_grant_type"},
	} {
		r.redeem(code, c[0], c[1]).is(400, c[2])
	}
	tokens := r.redeem(code).is(200, `"token_type":"Bearer"`, `"expires_in":3600`)
	equal(t, "caching", tokens.Header().Get("Cache-Control"), "no-store")

	late := r.codeFor(key)
	r.pass(5 * time.Minute)
	r.redeem(late).is(400, "invalid_grant")
}

func TestACodeUsedTwiceEndsItsSignIn(t *testing.T) {
	r := newRig(t)
	_, key := r.key("lab", 0)
	code := r.codeFor(key)
	tokens := r.redeem(code).is(200)
	r.redeem(code, "code_verifier", verifier+"x").is(400) // Whoever only saw the code ends nothing.
	r.calls(tokens, true)
	r.redeem(code).is(400, "invalid_grant", "used twice")
	r.calls(tokens, false)
	r.refresh(tokens).is(400, "invalid_grant")
}

func TestNoSecretServesAsAnother(t *testing.T) {
	r := newRig(t)
	_, key := r.key("lab", 0)
	code, tokens := r.codeFor(key), r.withKey()
	token, refresh := tokens.field("access_token"), tokens.field("refresh_token")
	for _, other := range []string{code, refresh, "zsa_" + refresh[4:], "zsa_" + code[4:]} {
		if _, err := r.Authenticate(t.Context(), other); err == nil {
			t.Errorf("%.4s is let in", other)
		}
	}
	for _, other := range []string{token, "zso_" + token[4:]} {
		if _, _, err := r.Operator(t.Context(), other); !errors.Is(err, access.ErrNoKey) {
			t.Errorf("%.4s opens the console: %v", other, err)
		}
	}
	r.redeem(token).is(400, "invalid_grant")
	r.refresh(tokens, "refresh_token", token).is(400, "invalid_grant")
	r.refresh(tokens, "client_id", "another").is(400, "invalid_grant")
	r.calls(tokens, true)
}

func TestTokensExpireAndRefreshForThirtyDays(t *testing.T) {
	r := newRig(t)
	tokens := r.withKey()
	r.pass(59 * time.Minute)
	r.calls(tokens, true)
	r.pass(time.Minute)
	r.calls(tokens, false)
	for range 29 {
		r.pass(24 * time.Hour)
		tokens = r.refresh(tokens).is(200)
		r.calls(tokens, true)
	}
	r.pass(22*time.Hour + 30*time.Minute)
	tokens = r.refresh(tokens).is(200, `"expires_in":17`)
	r.pass(30 * time.Minute)
	r.calls(tokens, false)
	r.refresh(tokens).is(400, "invalid_grant")

	must.Get(r.store.SignIns().Prune(t.Context(), r.now()))
	equal(t, "rows", r.rows("oauth_sign_ins")+r.rows("oauth_tokens"), 0)
}

func TestAReplacedRefreshTokenHasAMinute(t *testing.T) {
	for _, pruned := range []bool{false, true} {
		t.Run(fmt.Sprint("pruned ", pruned), func(t *testing.T) {
			r := newRig(t)
			first := r.withKey()
			one := r.refresh(first).is(200)
			r.pass(50 * time.Second)
			two := r.refresh(first).is(200)
			r.pass(11 * time.Second) // The second use did not lengthen the minute.
			one, two = r.refresh(one).is(200), r.refresh(two).is(200)
			if pruned {
				must.Get(r.store.SignIns().Prune(t.Context(), r.now()))
			}
			r.calls(two, true)
			r.refresh(first).is(400, "invalid_grant", "used again")
			r.calls(two, false)
			r.refresh(one).is(400, "invalid_grant")
		})
	}
}

func TestATokenEndsWithItsKeyItsTenantOrItsBlock(t *testing.T) {
	for name, end := range map[string]func(*rig, string){
		"key": func(r *rig, id string) {
			must.Succeed(r, errors.Join(r.store.RevokeKey(r.Context(), id, access.Actor{}), r.keys.Refresh(r.Context())))
		},
		"tenant": func(r *rig, _ string) { delete(r.tenants, "lab") },
		"block":  func(r *rig, _ string) { r.settings.Keys = false; r.Configure(r.settings) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			key, secret := r.key("lab", 10*time.Minute)
			tokens := r.redeem(r.codeFor(secret)).is(200, `"expires_in":59`)
			equal(t, "key", r.calls(tokens, true).KeyID, key.ID)
			end(r, key.ID)
			r.calls(tokens, false)
			r.refresh(tokens).is(400, "invalid_grant")
		})
	}
}

func TestAKnownTokenNeedsNoStoreAndAnAbsentStoreSignsNobodyOut(t *testing.T) {
	r := newRig(t)
	tokens := r.withKey()
	r.calls(tokens, true)
	must.Succeed(t, r.engine.Write(t.Context(), store.Lazy, func(tx store.Tx) error {
		_, err := tx.Exec(store.Stmt{SQL: `DROP TABLE oauth_sign_ins`})
		return err
	}))
	if r.Refresh(t.Context()) == nil {
		t.Error("the poll does not fail")
	}
	r.calls(tokens, true)
	r.refresh(tokens).is(503, "temporarily_unavailable")
}

func TestAClientRevokesItsOwnSignIn(t *testing.T) {
	r := newRig(t)
	for _, kind := range []string{"access_token", "refresh_token"} {
		tokens := r.withKey()
		for _, client := range []string{"another", r.clientID, r.clientID} {
			r.send(site+"/oauth/revoke", url.Values{"token": {tokens.field(kind)}, "client_id": {client}}.Encode()).is(200)
			r.calls(tokens, client == "another")
		}
	}
}

func TestWhoeverHasAKeyCannotFillTheLedger(t *testing.T) {
	r := newRig(t)
	key, secret := r.key("lab", 0)
	tokens := r.redeem(r.codeFor(secret))
	for range 2 {
		for range 60 {
			tokens = r.refresh(tokens).is(200)
			r.pass(time.Millisecond)
		}
		r.refresh(tokens).is(429)
		r.pass(time.Minute)
	}
	if n := r.rows("oauth_tokens"); n > oauth.MaxTokens {
		t.Errorf("%d tokens", n)
	}
	r.calls(r.refresh(tokens).is(200), true)

	must.Succeed(t, r.engine.Write(t.Context(), store.Lazy, func(tx store.Tx) error {
		_, err := tx.Exec(store.Stmt{Args: []any{oauth.MaxSignIns - 2, key.ID}, SQL: `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
			INSERT INTO oauth_sign_ins SELECT i, ?, ` + strings.Repeat("i, ", 21) + `0 FROM n`})
		return err
	}))
	r.codeFor(secret)
	r.submit(r.authorize().form("decision", "key", "key", secret)).is(429, "too many sign-ins")
	r.calls(r.withKey(), true)
}
