// Package console is the operator's web pages on the admin listener. They are
// rendered here from embedded templates, and work without their small script.
//
// Start at New, which lists the routes. signin.go guards them, and each page
// has a file here and a template, mostly of the same name.
package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	transport    = "console"
	storeTimeout = 10 * time.Second
	// policy lets no page run or load anything that the binary does not hold.
	policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

//go:embed templates static
var files embed.FS

// Store is what the pages read and write.
type Store interface {
	signInStore
	formStore
	SignIns() store.SignIns
	Keys(ctx context.Context) ([]access.Key, error)
	KeyByHash(ctx context.Context, hash access.Hash) (access.Key, error)

	Calls(ctx context.Context, filter call.Filter) ([]audit.Entry, error)
	CountCalls(ctx context.Context, filter call.Filter) (calls, units int64, all bool, err error)
	FindCall(ctx context.Context, id string) (*audit.Entry, error)
	Children(ctx context.Context, parent *audit.Entry) ([]audit.Entry, error)
	Record(ctx context.Context, tenant, id string) (*ledger.Record, error)
	Arguments(ctx context.Context, executionID string) ([]byte, error)

	Pending(ctx context.Context) (store.Pending, error)
	WaitingApproval(ctx context.Context, id string) (ledger.Approval, error)
	WaitingApprovals(ctx context.Context, after string, limit int) ([]ledger.Approval, error)
	WaitingApprovalsBefore(ctx context.Context, before string, limit int) ([]ledger.Approval, error)
	Decide(ctx context.Context, id string, decision call.ApprovalStatus, reason string, by access.Actor) (ledger.Approval, error)
	UnresolvedAction(ctx context.Context, id string) (ledger.Unresolved, error)
	Unresolved(ctx context.Context, after string, limit int) ([]ledger.Unresolved, error)
	UnresolvedBefore(ctx context.Context, before string, limit int) ([]ledger.Unresolved, error)
	Resolve(ctx context.Context, id string, finding call.Finding, by access.Actor) (call.Execution, error)

	Traffic(ctx context.Context, provider string, edges []time.Time) ([]audit.Traffic, error)
	TrafficByProvider(ctx context.Context, since time.Time) (map[string]audit.Traffic, error)
	Usage(ctx context.Context, filter usage.Filter) ([]usage.Row, error)
	QuotaUsed(ctx context.Context, tenant, period string) (int64, error)
}

// Host is all that the console sees of its host. None of it holds a setting.
type Host struct {
	Store     Store
	Manager   *manage.Manager
	Keys      *access.Keyring
	OAuth     *oauth.Server
	Invoker   *invoke.Invoker
	Status    func(context.Context) status.Host
	RecentLog func(provider string) []supervisor.LogLine
	// BaseURL returns the address at which clients reach the host.
	BaseURL func() string
	// KeyFile returns the path of a file that holds a key of a tenant, or nothing.
	KeyFile func(tenant string) string
	// Metrics is served at /metrics, to an admin key.
	Metrics http.Handler
	// Zone is where days begin, and what times are shown in.
	Zone    *time.Location
	Version string
	Log     hclog.Logger
}

type console struct {
	Host
	// pages are parsed for each role, which decides what buttons they have.
	pages   map[access.Role]func() map[string]*template.Template
	signIns signIns
}

// visit is one request for a page.
type visit struct {
	*http.Request
	w http.ResponseWriter
	// admin is who is signed in, or nil.
	admin *operator
}

// view is a page to render. The zero view means that the answer has been sent.
type view struct {
	Template, Title string
	// Section is the entry of the menu that the page belongs to.
	Section string
	// Status is 200 if it is zero.
	Status int
	// Live pages are fetched again while they are being looked at.
	Live bool
	Data any
	// Redirect is where the browser is sent, in place of a page.
	Redirect string
	// WithoutSecret is set on a page that shows a secret, and is what its Address shows later.
	WithoutSecret *view
	Address       string
}

// page answers a visit. An error that is no refusal is the store's.
type page func(*visit) (view, error)

// refusal is a page that only says what is wrong.
type refusal struct {
	status        int
	Title, Advice string
}

func (r refusal) Error() string { return r.Title }

// New returns all that the admin listener serves.
func New(host Host) http.Handler {
	c := &console{Host: host, pages: map[access.Role]func() map[string]*template.Template{}}
	c.signIns.store = host.Store
	for _, role := range access.Roles {
		c.pages[role] = sync.OnceValue(func() map[string]*template.Template { return c.parse(role) })
	}

	mux := http.NewServeMux()
	for pattern, p := range map[string]page{
		"GET /{$}":                     c.overview,
		"GET /pending":                 remembered(c.pending),
		"GET /pending/approvals/{id}":  c.approval,
		"POST /pending/approvals/{id}": c.decide,
		"GET /pending/actions/{id}":    c.unknownAction,
		"POST /pending/actions/{id}":   c.resolve,
		"GET /providers":               c.providers,
		"GET /providers/{name}":        c.provider,
		"GET /calls":                   remembered(c.calls),
		"GET /calls/{id}":              c.call,
		"GET /usage":                   c.usage,
		"GET /usage.csv":               c.usageCSV,
		"GET /tenants":                 remembered(c.tenants),
		"POST /tenants":                c.createTenant,
		"GET /tenants/{name}":          c.tenant,
		"POST /tenants/{name}":         c.saveTenant,
		"POST /tenants/{name}/delete":  c.deleteTenant,
		"GET /keys":                    remembered(c.keys),
		"POST /keys":                   c.createKey,
		"POST /keys/{id}/revoke":       c.revokeKey,
		"GET /try":                     c.try,
		"POST /try":                    c.try,
		"GET /try/{tenant}/{id}":       c.follow,
		"GET /try/{tenant}/{id}/attachments/{place}": c.attachment,
		"GET /sign-ins":              c.listSignIns,
		"POST /sign-ins/{id}/revoke": c.revokeSignIn,
		"GET /sent/{id}":             c.sent,
		"POST /sign-out":             c.signOut,
		"GET /sign-in":               func(v *visit) (view, error) { return v.redirect("/") },
		"/":                          notFound,
	} {
		mux.Handle(pattern, c.serve(withoutSecrets(c.guard(c.once(p)))))
	}
	mux.Handle("POST /find", c.serve(c.find))
	mux.Handle("POST /sign-in", c.serve(c.signIn))
	mux.Handle("GET "+oauth.LeavePath, c.serve(c.leave))
	mux.Handle("GET "+oauth.ArrivePath, c.serve(c.arrive))
	mux.HandleFunc("GET /metrics", c.metrics)
	mux.Handle("GET /static/{name}", http.FileServerFS(files))

	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(c.serve(func(*visit) (view, error) {
		return view{}, refusal{http.StatusForbidden, "That form came from another site",
			"Nothing was changed. If the console is behind a proxy, have the proxy pass on the Host header."}
	}))
	routes := sameOrigin.Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	})
}

// parse gives the templates the function may, as in {{if may "approver"}}.
func (c *console) parse(role access.Role) map[string]*template.Template {
	pages := map[string]*template.Template{}
	shared := template.Must(template.New("").Funcs(c.functions()).Funcs(template.FuncMap{"may": role.Includes, "mark": newMark}).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // The pattern is well formed.
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
}

func notFound(*visit) (view, error) {
	return view{}, refusal{http.StatusNotFound, "There is no such page", "This address serves the console and /metrics. Clients call the address in server.listen."}
}

func (c *console) serve(p page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
		defer cancel()
		v := &visit{Request: r.WithContext(ctx), w: w}
		v.Body = http.MaxBytesReader(w, r.Body, protocol.MaxArguments)
		var shown view
		var err error = refusal{http.StatusBadRequest, "That request cannot be read", "Its address is malformed, or its form is over 1 MiB. Nothing was changed."}
		if v.ParseForm() == nil {
			shown, err = p(v)
		}
		if err != nil {
			shown = c.refused(v, err)
		}
		if shown.Redirect != "" {
			http.Redirect(w, r, shown.Redirect, http.StatusSeeOther)
		} else if shown.Template != "" {
			c.render(v, shown)
		}
	}
}

// refused returns the view for a page's error.
func (c *console) refused(v *visit, err error) view {
	r, refused := errors.AsType[refusal](err)
	if !refused {
		c.Log.Warn("the store did not answer", "page", v.Pattern, "error", err)
		r = refusal{http.StatusServiceUnavailable, "The ledger did not answer", "Try again shortly. The host's log says why."}
	}
	return view{Template: "refusal", Title: r.Title, Status: r.status, Data: r}
}

func (c *console) render(v *visit, shown view) {
	var body bytes.Buffer
	role := access.Viewer
	if v.admin != nil {
		role = v.admin.Role
	}
	err := c.pages[role]()[shown.Template].ExecuteTemplate(&body, "layout", struct {
		view
		Admin         *operator
		SignIns       bool
		Pending       int64
		Version, Zone string
	}{shown, v.admin, c.OAuth.On(), c.pendingCount(v), c.Version, c.Zone.String()})
	if err != nil {
		c.Log.Error("a page could not be rendered", "page", shown.Template, "error", err)
		http.Error(v.w, "The page could not be rendered; the host's log says why.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Content-Length", fmt.Sprint(body.Len()))
	v.w.WriteHeader(max(shown.Status, http.StatusOK))
	_, _ = body.WriteTo(v.w) // A browser that has gone cannot be told.
}

func (v *visit) redirect(to string) (view, error) { return view{Redirect: to}, nil }

// word returns a short value from the form or the address, fit to show or to look up.
func (v *visit) word(name string) string { return call.Clean(unwrapped(v.Form.Get(name))) }

func (c *console) tenantNames() []string {
	return slices.Sorted(maps.Keys(c.Invoker.Snapshot().Tenants))
}
