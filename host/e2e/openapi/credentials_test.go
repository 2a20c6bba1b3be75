package openapi

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func tenant(name, credentials string) string {
	if credentials != "" {
		credentials = "credentials \"shop\" {\n" + credentials + "\n}"
	}
	return fmt.Sprintf("\ntenant %q {\nallow = [\"*\"]\nallow_actions = [\"*\"]\n%s\n}\n", name, credentials)
}

const bearer = keyed + `headers = { Authorization = "Bearer {{token}}", X-Api-Version = "2026-01-31" }`

func TestOneTenantsKeyCostsOthersNothing(t *testing.T) {
	t.Parallel()
	api := newStandIn(t)
	config := func(expired string) string {
		return block("shop", "shop.yaml", api.URL, bearer, `cache_ttl = "1h"`) +
			tenant("default", `token = "token-good\n"`) + tenant("expired", `token = "`+expired+`"`) + tenant("hasty", `token = "token-hasty"`) + tenant("none", "")
	}
	h := newShop(t, config("token-expired"))
	h.Start()
	good, expired, hasty, none := h.Client(), h.NewClient("expired"), h.NewClient("hasty"), h.NewClient("none")
	api.answer(func(w http.ResponseWriter, r *http.Request) {
		switch who := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer token-"); who {
		case "expired":
			send(401, `"private words"`)(w, r)
		case "hasty":
			send(429, "", "Retry-After", "600")(w, r)
		default:
			send(200, fmt.Sprintf("%q", who))(w, r)
		}
	})
	contains(t, expect(good, "", "shop_get_order", `{"id":"1"}`).Result, "good")
	if r := api.one(t); r.Header.Get("Authorization") != "Bearer token-good" || strings.Contains(fmt.Sprint(r.Header), good.Key) {
		t.Errorf("the headers were %v", r.Header)
	}

	for range 5 {
		if a := expect(expired, call.ProviderFailed, "shop_get_order", `{"id":"1"}`); strings.Contains(string(a.Body), "private") {
			t.Error(a)
		}
	}
	expect(hasty, call.ProviderBusy, "shop_get_order", `{"id":"1"}`)
	api.take()
	expect(hasty, call.ProviderBusy, "shop_list_orders", `{}`)
	expect(expired, call.ProviderUnavailable, "shop_get_order", `{"id":"1"}`)
	expect(none, call.NotFound, "shop_get_order", `{"id":"1"}`)
	equal(t, len(harness.List[json.RawMessage](none, "/v1/capabilities")), 0)
	equal(t, expect(good, "", "shop_get_order", `{"id":"1"}`).Execution.Cached, true)
	equal(t, len(api.take()), 0)
	expect(good, "", "shop_get_order", `{"id":"2"}`)
	contains(t, h.Try("status").Stdout, "expired", "hasty", "none")

	h.Reconfigure(config("token-renewed"))
	contains(t, expect(expired, "", "shop_get_order", `{"id":"1"}`).Result, "renewed")
	good.Books()
}

func TestNoCredentialIsShownOrKept(t *testing.T) {
	t.Parallel()
	const token = `t0k/en+"Zq8"&x`
	api := newStandIn(t)
	h := newShop(t, block("shop", "shop.yaml", api.URL, bearer)+tenant("default", `token = env("TOKEN")`))
	h.Env = append(h.Env, "TOKEN="+token, "CAPHOST_LOG__LEVEL=debug", "CAPHOST_ADMIN__LISTEN=127.0.0.1:0")
	h.Start()
	c := h.Client()
	var shown strings.Builder
	for i, status := range []int{200, 400, 401, 403, 302, 500} {
		for j, mediaType := range []string{"application/json", "text/plain", "application/pdf"} {
			api.answer(func(w http.ResponseWriter, r *http.Request) {
				all := string(must.Get(json.Marshal([]any{r.RequestURI, r.Header})))
				send(status, all, "Content-Type", mediaType, "Link", r.RequestURI, "Location", "//x.invalid/"+r.Header.Get("Authorization"))(w, r)
			})
			for _, tool := range []string{"shop_get_order", "shop_delete_order"} {
				a := must.Get(c.Try(harness.Transports[j], tool, fresh(fmt.Sprintf(`{"id":"%d%d"}`, i, j))))
				if shown.Write(a.Body); status == 200 && j < 2 {
					contains(t, a.Result, "[secret]", "2026-01-31")
				}
				var body struct {
					Result struct {
						Content []struct{ Resource struct{ Blob []byte } }
					}
				}
				must.Succeed(t, json.Unmarshal(a.Body, &body))
				for _, block := range body.Result.Content {
					shown.Write(block.Resource.Blob)
				}
			}
		}
	}
	h.Settle()
	for _, command := range []string{"status --json", "tools --json", "check", "audit export"} {
		out := h.Try(strings.Fields(command)...)
		shown.WriteString(out.Stdout + out.Stderr)
	}
	h.Stop()
	// The log, the ledger and the stream of events are all here.
	must.Succeed(t, filepath.WalkDir(h.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != "plugins.hcl" {
			shown.Write(must.Get(os.ReadFile(path)))
		}
		return err
	}))
	for _, secret := range []string{"Zq8", "query-key-1"} {
		if at := strings.Index(shown.String(), secret); at >= 0 {
			t.Errorf("a secret is in %q", shown.String()[max(at-300, 0):at+20])
		}
	}
}

func TestOAuth2(t *testing.T) {
	t.Parallel()
	api, issuer := newStandIn(t), newStandIn(t)
	var issued, lifetime atomic.Int64
	lifetime.Store(3600)
	issuer.answer(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "caphost" || secret != "right-secret" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "read write" {
			send(401, `{"error":"invalid_client","error_description":"private words"}`)(w, r)
			return
		}
		send(200, fmt.Sprintf(`{"access_token":"issued-%d","token_type":"bearer","expires_in":%d}`, issued.Add(1), lifetime.Load()))(w, r)
	})
	h := newShop(t, block("shop", "shop.yaml", api.URL, keyed+`oauth2 {
		token_url = "`+issuer.URL+`"
		client_id = "caphost"
		client_secret = "{{secret}}"
		scopes = ["read", "write"]
	}`)+tenant("default", `secret = "right-secret"`)+tenant("wrong", `secret = "wrong-secret"`))
	h.Start()
	c := h.Client()
	api.answer(func(w http.ResponseWriter, r *http.Request) { send(200, `"`+r.Header.Get("Authorization")+`"`)(w, r) })
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			a, _ := c.Try(harness.HTTP, "shop_get_order", `{"id":"1"}`)
			contains(t, a.Result, "Bearer [secret]")
		})
	}
	calls.Wait()
	equal(t, issued.Load(), 1)
	equal(t, api.take()[0].Header.Get("Authorization"), "Bearer issued-1")

	a := expect(h.NewClient("wrong"), call.ProviderFailed, "shop_delete_order", `{"id":"1"}`)
	contains(t, a.Message, "HTTP 401, invalid_client")
	if a.Execution.Status != call.Failed || strings.Contains(string(a.Body)+h.Log(), "private") || len(api.take()) > 0 {
		t.Error(a)
	}

	// A token that is revoked fails one call, which is not sent again.
	api.answer(send(401, ""))
	expect(c, call.ProviderFailed, "shop_delete_order", `{"id":"1"}`)
	api.one(t)
	api.answer(send(200, ""))
	lifetime.Store(1)
	expect(c, "", "shop_delete_order", `{"id":"1"}`)
	equal(t, api.one(t).Header.Get("Authorization"), "Bearer issued-2")
	testenv.Eventually(t, func() error {
		if expect(c, "", "shop_get_order", `{"id":"1"}`); api.one(t).Header.Get("Authorization") == "Bearer issued-2" {
			return fmt.Errorf("the token is not renewed")
		}
		return nil
	})
}

func TestOnlySecretsLeaveResults(t *testing.T) {
	t.Parallel()
	api := newStandIn(t)
	h := newShop(t, block("shop", "shop.yaml", api.URL, `query = { per_page = "1000", fields = "orders", api_key = "short" }
		headers = { X-Org = "1001", X-Pass-2 = "f3a9c1d07be24c58a6", Cookie = "sid=crumbs-123; theme=dark" }`)+harness.Trusted)
	h.Start()
	api.answer(send(200, `{"orders":[10000,1001,"dark"],"leaks":"short f3a9c1d07be24c58a6 crumbs-123"}`))
	equal(t, string(expect(h.Client(), "", "shop_list_orders", `{}`).Result), `{"status":200,"body":{"orders":[10000,1001,"dark"],"leaks":"[secret] [secret] [secret]"}}`)
	contains(t, h.Run("tools", "--json"), "List orders")
}
