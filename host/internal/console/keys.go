package console

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/mcp"
	"github.com/caphost/caphost/host/internal/oauth"
)

const (
	// roleMark and a role stand for no tenant in a form. No tenant can have such a name.
	roleMark     = "$"
	shownChanges = 20
	maxDays      = 3650
)

// keyStates are those that the list can be filtered by.
var keyStates = []string{"active", "expired", "revoked", "orphaned"}

type keyList struct {
	Tenants, States []string
	// Owner, Name and Days are what the form held, if it was refused.
	Owner, Name, Days   string
	Allow, AllowActions []string
	Problem             string

	// Query, Of and State are the filters. Of is a tenant, or roleMark for the admin keys.
	Query, Of, State string
	Here             template.URL
	Keys             []*keyRow
	Pages            pager
	Revoked          *access.Key
	Changes          []audit.Entry
}

type keyRow struct {
	access.Key
	Standing string
	// Mine is the one that is signed in, and Last the only active one with the role admin.
	Mine, Last bool
}

func (c *console) keys(v *visit) (view, error) {
	if strings.HasPrefix(v.word("q"), oauth.IDPrefix) { // Pages link every key_id here, and a person's is a sign-in.
		return v.redirect(link("/sign-ins", "q", v.word("q")))
	}
	return c.listKeys(v, keyList{Owner: v.word("tenant")})
}

func (c *console) listKeys(v *visit, l keyList) (view, error) {
	keys, err := c.Store.Keys(v.Context())
	if err != nil {
		return view{}, err
	}
	sought := v.search()
	l.Tenants, l.States, l.Here = c.tenantNames(), keyStates, v.here()
	l.Query, l.State = sought.Typed, v.word("state")
	l.Of = call.Clean(unwrapped(v.URL.Query().Get("tenant"))) // The form for a new key has a field of that name too.
	rows, admins := make([]*keyRow, len(keys)), []*keyRow(nil)
	for i, k := range keys {
		rows[i] = &keyRow{Key: k, Standing: k.StateAmong(c.hasTenant, time.Now()), Mine: k.ID == v.admin.ID}
		if k.Role == access.Admin && rows[i].Standing == "active" {
			admins = append(admins, rows[i])
		}
		if k.ID == v.word(endedParameter) && !k.RevokedAt.IsZero() {
			l.Revoked = &keys[i]
		}
	}
	if len(admins) == 1 {
		admins[0].Last = true
	}
	id := func(k *keyRow) string { return k.ID }
	read, count := among(rows, id, func(k *keyRow) bool {
		return (l.Of == "" || l.Of == cmp.Or(k.Tenant, roleMark)) && (l.State == "" || l.State == k.Standing) && sought.matches(k.ID, k.Tenant, k.Name, string(k.Role))
	})
	l.Keys, l.Pages, _ = listing[*keyRow]{size: pageSize, words: newestFirst, id: id, read: read}.page(v, "/keys", "q", l.Query, "tenant", l.Of, "state", l.State) // It reads only memory.
	l.Pages.Count = several(count, "key")
	l.Changes, err = c.Store.Calls(v.Context(), call.Filter{Status: audit.KeyChange, Limit: shownChanges})
	shown := view{Template: "keys", Title: "Keys", Section: "keys", Data: l}
	if l.Problem != "" {
		shown.Status = http.StatusBadRequest
	}
	return shown, err
}

// newKey is the page of a key that was just made. Later it has only the Key.
type newKey struct {
	Key      access.Key
	Secret   snippet
	Snippets []snippet
	Warnings []string
}

// createKey answers with the secret itself, since no address may lead to one.
func (c *console) createKey(v *visit) (view, error) {
	form := keyList{Owner: v.word("tenant"), Name: strings.TrimSpace(v.Form.Get("name")), Days: v.word("days"), Allow: v.patterns("allow"), AllowActions: v.patterns("allow_actions")}
	if secretPattern.MatchString(form.Name) {
		return view{}, errSecret
	}
	wanted := manage.KeyRequest{Tenant: form.Owner, Name: form.Name, Allow: form.Allow, AllowActions: form.AllowActions}
	if role, isAdmin := strings.CutPrefix(form.Owner, roleMark); isAdmin {
		wanted.Tenant, wanted.Role = "", access.Role(role)
	}
	if days, err := strconv.Atoi(form.Days); err == nil && days >= 1 && days <= maxDays {
		wanted.Expires = fmt.Sprint(days, "d")
	} else if form.Days != "" {
		form.Problem = fmt.Sprintf("its lifetime must be from 1 to %d days, or empty for no end", maxDays)
		return c.listKeys(v, form)
	}
	key, secret, err := c.Manager.CreateKey(v.Context(), wanted, v.actor())
	if refused, ok := errors.AsType[*call.Error](err); ok {
		if form.Problem = refused.Message; refused.Code == call.NotFound || form.Owner == "" {
			form.Problem = "choose a tenant that exists"
		}
		return c.listKeys(v, form)
	} else if err != nil {
		return view{}, err
	}
	data := newKey{key, snippet{"Key", secret}, c.clientSetup(secret), c.Manager.Warnings(v.Context(), key.Allow, key.AllowActions)}
	if key.Admin {
		data.Snippets = scraperSetup(v, secret)
	}
	later := view{Template: "key", Title: "New key", Section: "keys", Data: newKey{Key: key}}
	return view{Template: "key", Title: "New key", Section: "keys", Status: http.StatusCreated, Data: data, WithoutSecret: &later}, nil
}

func (c *console) clientSetup(secret string) []snippet {
	endpoint, header := c.BaseURL()+mcp.Path, quoted("Authorization: Bearer "+secret)
	type server struct {
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
	}
	return []snippet{
		{"Claude Code", "claude mcp add --transport http caphost " + quoted(endpoint) + " \\\n  --header " + header},
		{"Cursor's mcp.json", encode(map[string]map[string]server{"mcpServers": {"caphost": {endpoint, map[string]string{"Authorization": "Bearer " + secret}}}}, "  ")},
		{"curl", "curl -sS " + quoted(c.BaseURL()+"/v1/capabilities") + " \\\n  -H " + header},
	}
}

func scraperSetup(v *visit, secret string) []snippet {
	scheme := "http"
	if secure(v.Request) {
		scheme = "https"
	}
	return []snippet{{"prometheus.yml", fmt.Sprintf(`scrape_configs:
  - job_name: caphost
    scheme: %s
    authorization:
      credentials: %s
    static_configs:
      - targets: [%q]`, scheme, secret, v.Host)}}
}

func (c *console) revokeKey(v *visit) (view, error) {
	_, err := c.Manager.RevokeKey(v.Context(), v.pathID(), v.actor())
	if _, refused := errors.AsType[*call.Error](err); refused {
		return view{}, refusal{http.StatusNotFound, "There is no such key", "Nothing was revoked."}
	}
	if err != nil {
		return view{}, err
	}
	return v.backToList("/keys", v.pathID())
}
