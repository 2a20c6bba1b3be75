package bench

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

// BenchmarkToken makes the same call with a key, with a token made from a key, and with a person's token, beside the stored tenants.
func BenchmarkToken(b *testing.B) {
	provider := httptest.NewServer(http.NotFoundHandler()) // No call asks it anything.
	defer provider.Close()
	config := harness.Fixture("first") + managed + fmt.Sprintf(`
		oidc {
			issuer        = %q
			client_id     = "caphost"
			client_secret = "unused"
		}
		tenant "default" {
			allow  = ["*"]
			groups = ["staff"]
		}`, provider.URL)
	as := func(name string, in *oauth.SignIn) *server {
		h := harness.Start(b, config)
		storeTenants(b, h.Admin())
		s := caphost(h, "echo", `"text":"hello"`, `"hello"`)
		if s.name = name; in != nil {
			s.job.keys = []string{signIn(b, h, in)}
		}
		return s
	}
	person := &oauth.SignIn{Subject: call.Subject{Sub: "ada", Issuer: provider.URL}, Groups: []string{"staff"}}
	compare(b, "A key and tokens", 64, as("key", nil), as("token from a key", &oauth.SignIn{}), as("a person's token", person))
}

// signIn stores what a browser's visit would, and returns the access token.
func signIn(b *testing.B, h *harness.Host, in *oauth.SignIn) string {
	ctx, token, expires := b.Context(), "zsa_"+strings.Repeat("b", 52), time.Now().Add(time.Hour)
	s := must.Get(store.New(ctx, must.Get(sqlite.Open(ctx, filepath.Join(h.DataDir, sqlite.FileName)))))
	defer func() { _ = s.Close() }()
	if in.ID, in.Tenant, in.ExpiresAt = "sin_bench", "default", call.Time(expires); !in.Verified() {
		key := must.Get(s.KeyByHash(ctx, sha256.Sum256([]byte(h.Client().Key))))
		in.KeyID, in.KeyHash = key.ID, key.Hash
	}
	must.Succeed(b, s.SignIns().Add(ctx, in))
	must.Get(s.SignIns().Change(ctx, in.ID, func(*oauth.SignIn) ([]oauth.Token, error) {
		return []oauth.Token{{Hash: sha256.Sum256([]byte(token)), Expires: expires}}, nil
	}))
	return token
}
