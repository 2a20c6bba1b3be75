// Package docsite is the documentation MCP endpoint: it lets an assistant with
// no key read a catalog, tutorials and API operations, and sends no request
// anywhere. Begin at [New]; [Check] is the same reading for an operator.
package docsite

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/jsonrpc"
	"github.com/caphost/caphost/host/internal/throttle"
)

// Path is where the endpoint is served.
const Path = "/api/docs/mcp"

const maxBody = 1 << 20

// Host is what the endpoint takes from the program around it.
type Host struct {
	// Manual is served when no folder is named.
	Manual fs.FS
	// API returns the OpenAPI document of platform "v1" as it is now, in JSON,
	// or nil for none. It is called about once a second while there are readers.
	API     func() []byte
	Version string
	Log     hclog.Logger
}

// Options are the settings that a reload may change.
type Options struct {
	Enabled bool
	Dir     string // empty for the manual
	Search  bool
	// AllowedOrigins are those whose pages may call; none means any.
	AllowedOrigins []string
	// A client may make RateLimit requests in any RatePeriod; 0 is no limit.
	RateLimit      int
	RatePeriod     time.Duration
	TrustedProxies []netip.Prefix
}

// Handler serves the endpoint. It is switched off until it is configured.
type Handler struct {
	options atomic.Pointer[Options]
	limiter throttle.Limiter[netip.Addr]
	library *library
	rpc     jsonrpc.Server
}

// New returns at once; the content is read in the background, until Close.
func New(host Host) *Handler {
	h := &Handler{rpc: jsonrpc.Server{Name: "docs-mcp", Version: host.Version, Instructions: instructions, Lax: true}}
	h.options.Store(new(Options))
	h.library = openLibrary(host, &h.options)
	return h
}

// Configure applies options to the requests that follow, without blocking.
// What each client has used of its rate is remembered.
func (h *Handler) Configure(options Options) {
	h.options.Store(&options)
	h.library.wake()
}

// Close stops watching the content, and waits for a reading in progress.
func (h *Handler) Close() { h.library.close() }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	options := h.options.Load()
	if !options.Enabled {
		refuse(w, http.StatusForbidden, "MCP is not enabled")
		return
	}
	if !options.allows(r.Header.Values("Origin")) {
		refuse(w, http.StatusForbidden, "this Origin is not allowed; the operator can add it to docs.allowed_origins")
		return
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "MCP endpoint accepts POST only")
		return
	}
	if wait := h.limiter.Admit(throttle.ClientOf(r, options.TrustedProxies), time.Now(), options.RateLimit, options.RatePeriod); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		refuse(w, http.StatusTooManyRequests, "too many requests")
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, "request body is over 1 MiB")
		return
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "request body could not be read")
		return
	}
	h.rpc.Serve(w, r, body, &toolbox{library: h.library, host: r.Host, search: options.Search})
}

func (o *Options) allows(origins []string) bool {
	return len(o.AllowedOrigins) == 0 || len(origins) == 0 ||
		slices.ContainsFunc(o.AllowedOrigins, func(allowed string) bool { return strings.EqualFold(allowed, origins[0]) })
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"error":%q}`, message) // A client that has gone cannot be told.
}
