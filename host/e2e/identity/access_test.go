package identity

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// rule is whom a route lets in, and whom it knows but refuses with 403. All others get 401.
// The zero rule is a route that treats everyone alike.
type rule struct{ in, forbidden string }

// Of the callers, "…-key" sends an admin key as bearer, "…-cookie" has signed in to the
// console with one, and "…-person" has signed in to it at the company.
var (
	everyone = rule{}
	tenants  = rule{in: "key narrower token narrower-token jwt"}

	apiViewers   = rule{in: "viewer-key approver-key admin-key"}
	apiApprovers = rule{"approver-key admin-key", "viewer-key"}
	apiAdmins    = rule{"admin-key", "viewer-key approver-key"}

	viewers   = rule{in: "viewer-cookie approver-cookie admin-cookie viewer-person approver-person admin-person"}
	approvers = rule{"approver-cookie admin-cookie approver-person admin-person", "viewer-cookie viewer-person"}
	admins    = rule{"admin-cookie admin-person", "viewer-cookie approver-cookie viewer-person approver-person"}
	scrapers  = rule{in: apiViewers.in + " " + viewers.in}
)

// routes has a row for each pattern that a package registers. One without a method
// is tried with GET, unless the row's own method follows it.
var routes = map[string]map[string]rule{
	"app": {
		"/": everyone, "/healthz": everyone, "/readyz": everyone, "/v1/": everyone,
		"/api/docs/mcp POST": everyone, "/api/docs/mcp/{$} POST": everyone,
		"/v1/mcp POST": tenants, "/v1/mcp/{$} POST": tenants,
	},
	"httpapi": {
		"/v1/capabilities": tenants, "/v1/capabilities/{name} POST": tenants, "/v1/calls": tenants, "/v1/usage": tenants, "/v1/me": tenants,
		"/v1/executions": tenants, "/v1/executions/{id}": tenants, "/v1/executions/{id}/cancel POST": tenants, "/v1/openapi.json": tenants,
	},
	"oauth": {
		"/.well-known/oauth-authorization-server": everyone, "/.well-known/oauth-protected-resource": everyone,
		"/.well-known/oauth-protected-resource/v1/mcp": everyone, "/.well-known/oauth-protected-resource/v1/mcp/{$}": everyone,
		"/oauth/register POST": everyone, "/oauth/token POST": everyone, "/oauth/revoke POST": everyone,
		"GET /oauth/authorize": everyone, "POST /oauth/authorize": everyone, "GET /oauth/callback": everyone, "GET /oauth/static/{name}": everyone,
	},
	"adminapi": {
		"GET /admin/v1/tenants": apiViewers, "GET /admin/v1/tenants/{name}": apiViewers,
		"PUT /admin/v1/tenants/{name}": apiAdmins, "DELETE /admin/v1/tenants/{name}": apiAdmins,
		"GET /admin/v1/keys": apiViewers, "POST /admin/v1/keys": apiAdmins, "DELETE /admin/v1/keys/{id}": apiAdmins,
		"GET /admin/v1/approvals": apiViewers, "GET /admin/v1/approvals/{id}": apiViewers,
		"POST /admin/v1/approvals/{id}/approve": apiApprovers, "POST /admin/v1/approvals/{id}/deny": apiApprovers,
		"GET /admin/v1/executions": apiViewers, "GET /admin/v1/executions/unresolved": apiViewers, "GET /admin/v1/executions/{id}": apiViewers,
		"POST /admin/v1/executions/{id}/resolve": apiApprovers,
		"GET /admin/v1/calls":                    apiViewers, "GET /admin/v1/calls/{id}": apiViewers, "GET /admin/v1/usage": apiViewers,
		"GET /admin/v1/providers": apiViewers, "GET /admin/v1/providers/{name}": apiViewers, "GET /admin/v1/openapi.json": apiViewers,
		"/admin/v1/": everyone,
	},
	"console": {
		"GET /{$}": viewers, "/": viewers, "GET /metrics": scrapers, "GET /static/{name}": everyone,
		"GET /sign-in": viewers, "POST /sign-in": everyone, "GET /sign-in/company": everyone, "GET /sign-in/callback": everyone, "POST /sign-out": viewers,
		"GET /pending": viewers, "GET /pending/approvals/{id}": viewers, "GET /pending/actions/{id}": viewers,
		"POST /pending/approvals/{id}": approvers, "POST /pending/actions/{id}": approvers,
		"GET /providers": viewers, "GET /providers/{name}": viewers, "GET /calls": viewers, "GET /calls/{id}": viewers, "GET /usage": viewers, "GET /usage.csv": viewers,
		"GET /tenants": viewers, "GET /tenants/{name}": viewers, "POST /tenants": admins, "POST /tenants/{name}": admins, "POST /tenants/{name}/delete": admins,
		"GET /keys": viewers, "POST /keys": admins, "POST /keys/{id}/revoke": admins,
		"GET /sent/{id}": viewers, "POST /find": everyone,
		"GET /sign-ins": viewers, "POST /sign-ins/{id}/revoke": admins,
		"GET /try": admins, "POST /try": admins, "GET /try/{tenant}/{id}": admins, "GET /try/{tenant}/{id}/attachments/{place}": admins,
	},
}

// split returns a row's pattern as it is registered, and the request that tries it.
func split(row string) (pattern, method, path string) {
	first, second, two := strings.Cut(row, " ")
	switch {
	case !two:
		pattern, method, path = row, get, row
	case first[0] == '/':
		pattern, method, path = first, second, first
	default:
		pattern, method, path = row, first, second
	}
	if strings.HasSuffix(pattern, "/") {
		path += "nowhere"
	}
	return pattern, method, strings.NewReplacer("{$}", "", "{", "no-", "}", "").Replace(path)
}

func TestEveryRouteAgainstEveryRoleAndKindOfKey(t *testing.T) {
	t.Parallel()
	company := newCompany(t)
	h := harness.Start(t, company.blocks()+"docs {}\n")
	admin := h.Admin()
	for pkg, patterns := range registered(t, admin) {
		var rows []string
		for row := range routes[pkg] {
			pattern, _, _ := split(row)
			rows = append(rows, pattern)
		}
		same(t, "the rows for "+pkg+", which must be its routes", slices.Sorted(slices.Values(rows)), slices.Compact(slices.Sorted(slices.Values(patterns))))
	}

	callers := everyCaller(t, admin, company)
	try := func(pkg, row string) {
		_, method, path := split(row)
		site, rule := h.URL(), routes[pkg][row]
		if pkg == "adminapi" || pkg == "console" {
			site = admin.URL
		}
		answers := map[string]int{}
		for name, c := range callers {
			answers[name] = c.status(t, method, site+path)
		}
		for name, got := range answers {
			want, admitted := http.StatusUnauthorized, slices.Contains(strings.Fields(rule.in), name)
			if rule == everyone {
				want = answers["nobody"]
			} else if slices.Contains(strings.Fields(rule.forbidden), name) {
				want = http.StatusForbidden
			}
			if admitted && (got == http.StatusUnauthorized || got == http.StatusForbidden) || !admitted && got != want || got >= 500 {
				t.Errorf("%s %s answered %s with %d; its rule is %+v", method, path, name, got, rule)
			}
		}
	}
	for pkg, rows := range routes {
		for _, row := range slices.Sorted(maps.Keys(rows)) {
			if row != "POST /sign-out" {
				try(pkg, row)
			}
		}
	}
	try("console", "POST /sign-out")
}

type caller struct {
	bearer  string
	cookies http.CookieJar
}

func (c caller) status(t *testing.T, method, address string) int {
	request := must.Get(http.NewRequest(method, address, nil))
	if c.bearer != "" {
		request.Header.Set("Authorization", "Bearer "+c.bearer)
	}
	if c.cookies != nil { // A browser sends them to both listeners, and no answer here changes them.
		for _, cookie := range c.cookies.Cookies(request.URL) {
			request.AddCookie(cookie)
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	must.Succeed(t, err)
	must.Succeed(t, response.Body.Close())
	return response.StatusCode
}

func everyCaller(t *testing.T, admin harness.Admin, company *company) map[string]caller {
	h := admin.Host
	narrow := admin.NewClient(`{"tenant":"default","allow":[]}`)
	admin.Expect(http.StatusCreated, put, "/tenants/gone", `{"allow":["*"]}`)
	callers := map[string]caller{
		"nobody": {}, "key": {bearer: h.Client().Key}, "narrower": {bearer: narrow.Key}, "token": {bearer: h.Client().WithToken().Key}, "narrower-token": {bearer: narrow.WithToken().Key},
		"jwt": {bearer: company.person(h, "ann").Key}, "admins-jwt": {bearer: company.sign(audience, "admin", "admins", "")},
		"deleted-tenants-key": {bearer: admin.NewClient(`{"tenant":"gone"}`).Key},
	}
	admin.Expect(http.StatusOK, remove, "/tenants/gone", "")
	signIn := func(role string, form url.Values) caller {
		browser := &http.Client{Jar: must.Get(cookiejar.New(nil)), CheckRedirect: func(r *http.Request, _ []*http.Request) error {
			if r.URL.Path == "/auth" {
				r.URL.RawQuery += "&login_hint=" + role
			}
			return nil
		}}
		request := must.Get(http.NewRequest(get, admin.URL+"/sign-in/company", nil))
		if form != nil {
			request = must.Get(http.NewRequest(post, admin.URL+"/sign-in", strings.NewReader(form.Encode())))
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		}
		must.Succeed(t, must.Get(browser.Do(request)).Body.Close()) //nolint:bodyclose // It is closed here.
		return caller{cookies: browser.Jar}
	}
	for _, role := range []string{"viewer", "approver", "admin"} {
		key := admin.NewClient(`{"role":"` + role + `"}`).Key
		callers[role+"-key"], callers[role+"-cookie"], callers[role+"-person"] = caller{bearer: key}, signIn(role, url.Values{"key": {key}}), signIn(role, nil)
	}
	revoked := data[struct{ ID, Secret string }](t, admin.Expect(http.StatusCreated, post, "/keys", `{"role":"admin"}`))
	callers["revoked-key"], callers["revoked-cookie"] = caller{bearer: revoked.Secret}, signIn("", url.Values{"key": {revoked.Secret}})
	callers["tenants-cookie"], callers["roleless-person"] = signIn("", url.Values{"key": {h.Client().Key}}), signIn("guest", nil)
	admin.Expect(http.StatusOK, remove, "/keys/"+revoked.ID, "")
	return callers
}

// registered reads from the source each pattern that a package gives a mux. The admin
// API makes its routes and its document from one table, so that is asked instead.
func registered(t *testing.T, admin harness.Admin) map[string][]string {
	files, constants := map[*ast.File]string{}, map[string]ast.Expr{}
	for _, path := range must.Get(filepath.Glob(filepath.Join(harness.Root(), "host", "internal", "*", "*.go"))) {
		// The control socket is a file in the data folder, and has no keys.
		if pkg := filepath.Base(filepath.Dir(path)); !strings.HasSuffix(path, "_test.go") && !slices.Contains([]string{"harness", "control", "adminapi"}, pkg) {
			file := must.Get(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution))
			files[file] = pkg
			for node := range ast.Preorder(file) {
				if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
					constants[pkg+"."+spec.Names[0].Name] = spec.Values[0]
				}
			}
		}
	}
	var text func(pkg string, e ast.Expr) string
	text = func(pkg string, e ast.Expr) string {
		switch e := e.(type) {
		case *ast.BasicLit:
			return must.Get(strconv.Unquote(e.Value))
		case *ast.BinaryExpr:
			return text(pkg, e.X) + text(pkg, e.Y)
		case *ast.SelectorExpr:
			return text(e.X.(*ast.Ident).Name, e.Sel)
		case *ast.Ident:
			return text(pkg, constants[pkg+"."+e.Name])
		}
		return "(a pattern that this test cannot read)"
	}
	patterns := map[string][]string{"adminapi": {"/admin/v1/"}}
	for file, pkg := range files {
		var table *ast.CompositeLit // of the latest loop over a literal map
		for node := range ast.Preorder(file) {
			if loop, ok := node.(*ast.RangeStmt); ok {
				table, _ = loop.X.(*ast.CompositeLit)
			}
			call, ok := node.(*ast.CallExpr)
			if !ok || len(call.Args) != 2 {
				continue
			}
			if method, ok := call.Fun.(*ast.SelectorExpr); !ok || method.Sel.Name != "Handle" && method.Sel.Name != "HandleFunc" {
				continue
			}
			if name, ok := call.Args[0].(*ast.Ident); ok && name.Name == "pattern" && table != nil {
				for _, entry := range table.Elts {
					patterns[pkg] = append(patterns[pkg], text(pkg, entry.(*ast.KeyValueExpr).Key))
				}
			} else {
				patterns[pkg] = append(patterns[pkg], text(pkg, call.Args[0]))
			}
		}
	}
	document := must.Decode[struct{ Paths map[string]map[string]any }](t, admin.Expect(http.StatusOK, get, "/openapi.json", "").Body)
	for path, operations := range document.Paths {
		for method := range operations {
			patterns["adminapi"] = append(patterns["adminapi"], strings.ToUpper(method)+" "+path)
		}
	}
	return patterns
}
