package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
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

type keyList struct {
	Tenants []string
	// Owner, Name and Days are what the form held, if it was refused.
	Owner, Name, Days   string
	Allow, AllowActions []string
	Problem             string

	Query   string
	Keys    []keyRow
	Next    string // a link
	Changes []audit.Entry
}

type keyRow struct {
	access.Key
	Standing string
	Mine     bool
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
	l.Tenants, l.Query = c.tenantNames(), v.word("q")
	keys = slices.DeleteFunc(keys, func(k access.Key) bool {
		return !strings.Contains(strings.ToLower(k.ID+"\n"+k.Tenant+"\n"+k.Name), strings.ToLower(l.Query))
	})
	keys = keys[slices.IndexFunc(keys, func(k access.Key) bool { return k.ID == v.word("after") })+1:]
	if len(keys) > pageSize {
		keys = keys[:pageSize]
		l.Next = link("/keys", "q", l.Query, "after", keys[pageSize-1].ID)
	}
	for _, k := range keys {
		l.Keys = append(l.Keys, keyRow{k, k.StateAmong(c.hasTenant, time.Now()), k.ID == v.admin.ID})
	}
	l.Changes, err = c.Store.Calls(v.Context(), call.Filter{Status: audit.KeyChange, Limit: shownChanges})
	shown := view{Template: "keys", Title: "Keys", Section: "keys", Data: l}
	if l.Problem != "" {
		shown.Status = http.StatusBadRequest
	}
	return shown, err
}

// createKey answers with the secret itself, since nothing keeps it for a later page.
func (c *console) createKey(v *visit) (view, error) {
	form := keyList{Owner: v.word("tenant"), Name: strings.TrimSpace(v.Form.Get("name")), Days: v.word("days"), Allow: v.patterns("allow"), AllowActions: v.patterns("allow_actions")}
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
	data := struct {
		Key      access.Key
		Secret   snippet
		Snippets []snippet
		Warnings []string
	}{key, snippet{"Key", secret}, c.clientSetup(secret), c.Manager.Warnings(v.Context(), key.Allow, key.AllowActions)}
	if key.Admin {
		data.Snippets = scraperSetup(v, secret)
	}
	return view{Template: "key", Title: "New key", Section: "keys", Status: http.StatusCreated, Data: data}, nil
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
	_, err := c.Manager.RevokeKey(v.Context(), v.PathValue("id"), v.actor())
	if _, refused := errors.AsType[*call.Error](err); refused {
		return view{}, refusal{http.StatusNotFound, "There is no such key", "Nothing was revoked."}
	}
	if err != nil {
		return view{}, err
	}
	return v.redirect(link("/keys", "q", v.word("q")))
}
