// Package oauth is the host's own authorization server, for clients that cannot
// send a key. Who someone is, it leaves to a pasted key or to the company's
// identity provider.
//
// Start at Server.Register. A sign-in passes through client.go, authorize.go,
// company.go and grant.go in that order, and bearer.go then checks each call.
// Nothing is stored for a visitor until they have shown who they are.
package oauth

import (
	"fmt"
	"io/fs"
	"iter"
	"math"
	"net/http"
	"net/netip"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/throttle"
	"github.com/caphost/caphost/host/internal/web"
)

const (
	resourcePath  = "/.well-known/oauth-protected-resource"
	authorizePath = "/oauth/authorize"
	callbackPath  = "/oauth/callback"
	tokenPath     = "/oauth/token"
	registerPath  = "/oauth/register"
	revokePath    = "/oauth/revoke"

	// scope is the only one. What a token may do is up to its tenant and key.
	scope   = "mcp"
	maxBody = 16 << 10
	// perMinute limits what costs the host or the provider something, and needs no key.
	perMinute = 60
)

// Settings are the part of the configuration that a reload can change.
type Settings struct {
	// URL and ConsoleURL are where browsers reach the two listeners.
	URL, ConsoleURL string
	// Keys lets people sign in by pasting a key.
	Keys bool
	// Documents lets a client's id be the URL of its metadata.
	Documents      bool
	AccessLifetime time.Duration
	Provider       Provider
	// Roles holds the groups that have each role in the console.
	Roles          map[access.Role][]string
	TrustedProxies []netip.Prefix
}

// Host is what the server needs of its host.
type Host struct {
	Store Store
	// LedgerID tells one installation from another.
	LedgerID string
	Keys     *access.Keyring
	// Tenant returns the current tenant of a name, or nil, and Tenants all of them.
	Tenant  func(name string) *access.Tenant
	Tenants func() iter.Seq[*access.Tenant]
	// Style holds the console's static folder.
	Style   fs.FS
	Network Network
	Now     func() time.Time
	Log     hclog.Logger
}

// Server signs people in and checks their tokens. It is safe for concurrent
// use, and keeps nothing that another host would need.
type Server struct {
	host       Host
	current    atomic.Pointer[setup]
	documents  *documents
	bearers    *bearers
	visitors   throttle.Limiter[visitor]
	refreshes  throttle.Limiter[string] // by sign-in
	complaints rate.Sometimes
}

// setup is the settings, with what is made of them. It is immutable.
type setup struct {
	Settings
	company *company // nil without a provider
}

func (s *setup) on() bool { return s.Keys || s.company != nil }

// New returns a server that is off until Configure is called.
func New(host Host) *Server {
	s := &Server{host: host, documents: newDocuments(host.Network, host.Now), bearers: newBearers(), complaints: rate.Sometimes{Interval: time.Minute}}
	s.current.Store(&setup{})
	return s
}

// Configure replaces the settings. Calls must not overlap.
func (s *Server) Configure(settings Settings) {
	next := &setup{settings, s.current.Load().company}
	switch {
	case settings.Provider.Issuer == "":
		next.company = nil
	case next.company == nil || !reflect.DeepEqual(next.company.Provider, settings.Provider):
		next.company = newCompany(settings.Provider, s.host.LedgerID, s.host.Now)
	}
	s.current.Store(next)
}

// On reports whether anyone can sign in.
func (s *Server) On() bool { return s.current.Load().on() }

// storeFailed logs only now and then, since anyone can cause a look-up.
func (s *Server) storeFailed(err error) {
	s.complaints.Do(func() { s.host.Log.Warn("a sign-in could not be read or stored", "error", err) })
}

type handler func(http.ResponseWriter, *http.Request, *setup)

// Register adds the routes to mux. While nobody can sign in they are all 404,
// since any other answer sends some clients that have a key into OAuth.
func (s *Server) Register(mux *http.ServeMux) {
	style := http.StripPrefix("/oauth", http.FileServerFS(s.host.Style))
	for pattern, serve := range map[string]handler{
		"/.well-known/oauth-authorization-server": endpoint(http.MethodGet, serverMetadata),
		resourcePath:                 endpoint(http.MethodGet, resourceMetadata),
		resourcePath + "/v1/mcp":     endpoint(http.MethodGet, resourceMetadata),
		resourcePath + "/v1/mcp/{$}": endpoint(http.MethodGet, resourceMetadata),
		registerPath:                 endpoint(http.MethodPost, s.register),
		tokenPath:                    endpoint(http.MethodPost, s.token),
		revokePath:                   endpoint(http.MethodPost, s.revokeToken),
		"GET " + authorizePath:       s.page(s.authorize),
		"POST " + authorizePath:      s.page(s.decide),
		"GET " + callbackPath:        s.page(s.callback),
		"GET /oauth/static/{name}":   func(w http.ResponseWriter, r *http.Request, _ *setup) { style.ServeHTTP(w, r) },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			current := s.current.Load()
			if !current.on() {
				web.NotFound(w, r)
				return
			}
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			serve(w, r, current)
		})
	}
}

// endpoint is a route for programs. No cookie counts there, so any web page may call it.
func endpoint(method string, serve func(http.ResponseWriter, *http.Request, *setup) *failure) handler {
	return func(w http.ResponseWriter, r *http.Request, current *setup) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		var f *failure
		switch r.Method {
		case method:
			f = serve(w, r, current)
		case http.MethodOptions:
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, *")
			w.WriteHeader(http.StatusNoContent)
		default:
			w.Header().Set("Allow", method)
			f = &failure{status: http.StatusMethodNotAllowed, Code: "invalid_request", Description: "this route takes only " + method}
		}
		if f != nil {
			if f.wait > 0 {
				w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(f.wait.Seconds())))
			}
			send(w, f.status, f)
		}
	}
}

// failure is an error as OAuth spells it. A description may hold no quotes, and never repeats the request.
type failure struct {
	status      int
	wait        time.Duration
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (f *failure) Error() string { return f.Description }

func bad(code, description string) *failure {
	return &failure{status: http.StatusBadRequest, Code: code, Description: description}
}

func unavailable(description string) *failure {
	return &failure{http.StatusServiceUnavailable, time.Minute, "temporarily_unavailable", description}
}

func tooOften(wait time.Duration) *failure {
	return &failure{http.StatusTooManyRequests, wait, "temporarily_unavailable", "there have been too many of these requests; try again in a minute"}
}

func send[T any](w http.ResponseWriter, status int, value T) {
	text, _ := json.Marshal(value, json.Deterministic(true)) // All text in it has been checked.
	web.Send(w, status, append(text, '\n'))
}

// visitor is an address, counted apart for each thing that it does.
type visitor struct {
	address netip.Addr
	does    string
}

// admit returns 0, or how long the visitor must wait.
func (s *Server) admit(r *http.Request, current *setup, does string) time.Duration {
	return s.visitors.Admit(visitor{throttle.ClientOf(r, current.TrustedProxies), does}, s.host.Now(), perMinute, time.Minute)
}
