package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
)

// Origins refuses requests from web pages whose origin is not allowed, which
// is what stops DNS rebinding, and gives the others CORS. allowed returns the
// current list; an empty one means pages on this machine.
func Origins(allowed func() []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origins := r.Header["Origin"]
		if len(origins) == 0 {
			next.ServeHTTP(w, r)
			return
		}
		header := w.Header()
		header.Set("Vary", "Origin")
		if !allows(allowed(), origins[0]) {
			FailWith(w, http.StatusForbidden, call.Errorf(call.InvalidArgument, "this Origin is not allowed; the operator can add it to server.allowed_origins"))
			return
		}
		header.Set("Access-Control-Allow-Origin", origins[0])
		header.Set("Access-Control-Expose-Headers", "X-Request-Id, Retry-After, Location, Preference-Applied, WWW-Authenticate")
		if r.Method != http.MethodOptions {
			next.ServeHTTP(w, r)
			return
		}
		header.Set("Access-Control-Allow-Methods", "GET, POST")
		header.Set("Access-Control-Allow-Headers",
			"Authorization, Content-Type, Accept, MCP-Protocol-Version, Mcp-Method, Mcp-Name, Mcp-Session-Id, Last-Event-ID, Traceparent, Tracestate, Idempotency-Key, Prefer, Caphost-Subject")
		header.Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	})
}

func allows(allowed []string, origin string) bool {
	if len(allowed) > 0 {
		return slices.ContainsFunc(allowed, func(a string) bool { return a == "*" || strings.EqualFold(a, origin) })
	}
	u, err := url.Parse(origin)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	address, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && address.IsLoopback()
}
