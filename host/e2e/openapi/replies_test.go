package openapi

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func TestRepliesBecomeResults(t *testing.T) {
	t.Parallel()
	c, api := startShop(t, "")
	const orders = `[{"id":9007199254740993,"item":null,"price":1.10,"owner":{"name":"A","age":3},"@odata.id":"o","lines":[{"sku":"s","n":1}]},7]`
	for _, tc := range []struct {
		name      string
		reply     http.HandlerFunc
		arguments string
		want      string
	}{
		{"one that breaks its schema", send(200, orders), `{}`, `{"status":200,"body":` + orders + `}`},
		{"select", send(200, orders), `{"select":["id","owner.name","body.lines[].sku","@odata.id","nothing","price.x"]}`,
			`{"status":200,"body":[{"id":9007199254740993,"owner":{"name":"A"},"@odata.id":"o","lines":[{"sku":"s"}]},7]}`},
		{"declared and paging headers", send(200, "[]", "Link", `</p2>; rel="next"`, "X-Total-Count", "3", "X-Rate-Left", "9", "Set-Cookie", "s=1", "Server", "x"), `{}`,
			`{"status":200,"body":[],"headers":{"link":"</p2>; rel=\"next\"","x-rate-left":"9","x-total-count":"3"}}`},
		{"nothing", send(204, ""), `{}`, `{"status":204}`},
		{"a BOM and line breaks", send(200, "\ufeff{\r\n \"a\": 1\r\n}\r\n"), `{}`, `{"status":200,"body":{"a":1}}`},
		{"a name twice, and bad UTF-8", send(200, `{"a":1,"a":"`+"\xff"+`"}`), `{}`, `{"status":200,"body":{"a":"` + "\ufffd" + `"}}`},
		{"JSON that is none", send(200, "<p>oops"), `{}`, `{"status":200,"body":"<p>oops"}`},
		{"JSON under another label", send(200, `{"a":1}`, "Content-Type", "text/html"), `{}`, `{"status":200,"body":{"a":1}}`},
		{"text in another charset", send(200, "\xd6\xd0\xce\xc4", "Content-Type", "text/plain; charset=GBK"), `{"select":["a"]}`, `{"status":200,"body":"中文"}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			api.answer(tc.reply)
			for _, via := range harness.Transports {
				equal(t, string(c.Expect("", via, "shop_list_orders", tc.arguments).Result), tc.want)
			}
			equal(t, len(api.take()), len(harness.Transports)) // Nothing is cached.
		})
	}

	api.answer(send(200, "", "Content-Length", "12"))
	contains(t, expect(c, "", "shop_peek_order", `{"id":"1"}`).Result, `"content-length":"12"`)
	c.Books()
}

func TestABinaryReplyIsAnAttachment(t *testing.T) {
	t.Parallel()
	c, api := startShop(t, "", `capability "shop_get_invoice" { cache_ttl = "1h" }`)
	api.answer(send(200, "\x89PNG", "Content-Type", "image/png"))
	const image = `{"type":"image","mimeType":"image/png","data":"iVBORw=="}`
	for _, via := range harness.Transports { // All but the first are from the cache.
		a := c.Expect("", via, "shop_get_invoice", `{"id":"1","format":"png"}`)
		equal(t, string(a.Result), `{"status":200}`)
		equal(t, strings.Count(string(a.Body), "iVBORw=="), 1)
		contains(t, a.Body, image)
		contains(t, must.Get(c.Do(http.MethodGet, "/v1/executions/"+a.Execution.ID, "")).Body, `"attachments":[`+image+`]`)
	}
	api.one(t)

	api.answer(send(200, "%PDF", "Content-Type", "application/pdf", "Content-Disposition", `attachment; filename="a b.pdf"`))
	contains(t, expect(c, "", "shop_get_invoice", `{"id":"1","format":"pdf"}`).Body,
		`"attachments":[{"type":"resource","resource":{"uri":"attachment:///a%20b.pdf","mimeType":"application/pdf","blob":"JVBERg=="}}]`)

	api.answer(send(200, strings.Repeat("x", 7<<20), "Content-Type", "application/pdf"))
	contains(t, expect(c, call.ProviderFailed, "shop_get_invoice", `{"id":"2","format":"pdf"}`).Message, "8 MiB")
}

func TestStatusesBecomeErrors(t *testing.T) {
	t.Parallel()
	c, api := startShop(t, "")
	elsewhere := newStandIn(t)
	// More than the five that would open a circuit.
	for range 6 {
		api.answer(send(404, `{"message":"no such order"}`))
		equal(t, string(expect(c, call.RequestRejected, "shop_get_order", `{"id":"1"}`).Detail), `{"body":{"message":"no such order"},"status":404}`)
		equal(t, expect(c, call.RequestRejected, "shop_delete_order", `{"id":"1"}`).Execution.Status, call.Failed)
	}
	for _, refusal := range []http.HandlerFunc{send(403, `"private words"`), send(302, "", "Location", elsewhere.URL+"/api/orders"), send(302, "", "Location", "/apis")} {
		api.answer(refusal)
		for range 6 {
			if a := expect(c, call.ProviderFailed, "shop_get_order", `{"id":"1"}`); strings.Contains(string(a.Body), "private") || !strings.Contains(a.Message, "(HTTP ") {
				t.Error(a)
			}
		}
	}
	api.take()

	api.answer(send(302, "", "Location", elsewhere.URL+"/signed"))
	equal(t, string(expect(c, "", "shop_get_invoice", `{"id":"1","format":"pdf"}`).Result), `{"status":302,"headers":{"location":"`+elsewhere.URL+`/signed"}}`)
	api.one(t)
	equal(t, len(elsewhere.take()), 0)

	api.answer(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/orders/new" {
			http.Redirect(w, r, "new", http.StatusMovedPermanently)
		}
	})
	expect(c, "", "shop_get_order", `{"id":"old"}`)
	equal(t, api.take()[1].String(), "GET /api/orders/new?api_key=query-key-1")

	api.answer(send(429, "", "Retry-After", "120"))
	equal(t, expect(c, call.ProviderBusy, "shop_get_order", `{"id":"1"}`).RetryAfterSeconds, 120)
	c.Books()
}

func TestABadUpstreamCostsOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	bad, good := newStandIn(t), newStandIn(t)
	h := newShop(t, block("shop", "shop.yaml", bad.URL, keyed, `capability "shop_peek_order" { timeout = "300ms" }`)+block("other", "shop.yaml", good.URL, keyed)+harness.Trusted)
	h.Start()
	c, pid := h.Client(), h.AwaitProvider("shop", nil).PID
	flood := func(to io.Writer) {
		for chunk, sent := []byte(strings.Repeat(" ", 1<<20)), 0; sent < 100; sent++ {
			if _, err := to.Write(chunk); err != nil {
				return
			}
		}
	}
	for _, tc := range []struct {
		name, tool string
		reply      http.HandlerFunc
		code       call.Code
		cause      string
	}{
		{"hangs", "peek", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, call.ProviderTimeout, "time"},
		{"sends 100 MB", "get", func(w http.ResponseWriter, _ *http.Request) { flood(w) }, call.ProviderFailed, "over the limit"},
		{"sends 100 MB, compressed", "get", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zipped := must.Get(gzip.NewWriterLevel(w, gzip.BestSpeed))
			flood(zipped)
			_ = zipped.Close()
		}, call.ProviderFailed, "over the limit"},
		{"floods an error", "get", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(400); flood(w) }, call.RequestRejected, "HTTP 400"},
		{"dies in its reply", "get", send(200, `{"a"`, "Content-Length", "100"), call.ProviderFailed, "cut off"},
		{"prints a banner", "get", func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "Welcome!\r\n\r\n")
			_ = conn.Close()
		}, call.ProviderFailed, "no usable reply"},
		{"fails", "get", send(500, "a stack trace"), call.ProviderFailed, "HTTP 500"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			bad.answer(tc.reply)
			contains(t, expect(c, tc.code, "shop_"+tc.tool+"_order", `{"id":"1"}`).Message, tc.cause)
			bad.answer(send(200, "{}"))
			expect(c, "", "shop_get_order", `{"id":"1"}`)
			expect(c, "", "other_get_order", `{"id":"1"}`)
		})
	}
	bad.Close()
	a := expect(c, call.ProviderFailed, "shop_delete_order", `{"id":"1"}`)
	contains(t, a.Message, "could not be reached")
	equal(t, a.Execution.Status, call.Failed)
	equal(t, h.AwaitProvider("shop", nil).PID, pid)
	c.Books()
}

func TestManyLargeRepliesAtOnceLeaveThePluginRunning(t *testing.T) {
	t.Parallel()
	c, api := startShop(t, "", `timeout = "25s"`)
	pid := c.Host.AwaitProvider("shop", nil).PID
	large := "[" + strings.Repeat(`{"id":1,"text":"`+strings.Repeat("x", 1<<20)+`"},`, 15) + "0]"
	api.answer(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, large)
		if strings.HasSuffix(r.URL.Path, "/over") {
			_, _ = io.WriteString(w, large)
		}
	})
	var calls sync.WaitGroup
	for i := range 24 {
		calls.Go(func() {
			id, want := []string{"under", "over"}[i%2], []call.Code{"", call.ProviderFailed}[i%2]
			if a, err := c.Try(harness.HTTP, "shop_get_order", `{"id":"`+id+`","select":["id"]}`); err != nil || a.Code != want {
				t.Errorf("%s: %v, %v", id, a, err)
			}
		})
	}
	calls.Wait()
	equal(t, c.Host.AwaitProvider("shop", nil).PID, pid)
}

func TestOneTenantsStalledRepliesLeaveRoomForAnothers(t *testing.T) {
	t.Parallel()
	api := newStandIn(t)
	h := newShop(t, block("shop", "shop.yaml", api.URL, keyed)+harness.Trusted+tenant("other", ""))
	h.Start()
	stalling, end := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	defer calls.Wait()
	defer end()
	stalled := make(chan struct{}, 5)
	api.answer(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.WriteString(w, strings.Repeat("x", 3<<20)); strings.HasSuffix(r.URL.Path, "/stall") {
			stalled <- struct{}{}
			<-stalling.Done()
		}
	})
	for range cap(stalled) {
		calls.Go(func() {
			if a, err := h.Client().Try(harness.HTTP, "shop_get_order", `{"id":"stall"}`); err != nil || a.Code != "" {
				t.Errorf("it ended before the other tenant's call: %v, %v", a, err)
			}
		})
	}
	<-stalled
	<-stalled
	expect(h.NewClient("other"), "", "shop_get_order", `{"id":"1"}`)
}
