package console

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/manage"
)

type tenantList struct {
	Query   string
	Tenants []manage.Tenant
	Pages   pager
	Deleted string
	// Name and Typed are what the form held, if it was refused.
	Name    string
	Typed   manage.Settings
	Problem string
}

func (c *console) tenants(v *visit) (view, error) { return c.listTenants(v, tenantList{}, 0) }

func (c *console) listTenants(v *visit, l tenantList, status int) (view, error) {
	all, err := c.Manager.TenantNames(v.Context())
	if err != nil {
		return view{}, err
	}
	if name := v.word(endedParameter); call.IsID(name) && !slices.Contains(all, name) {
		l.Deleted = name
	}
	sought, id := v.search(), func(name string) string { return name }
	read, count := among(all, id, func(name string) bool { return sought.matches(name) })
	names, pages, _ := listing[string]{size: pageSize, words: byName, id: id, read: read}.page(v, "/tenants", "q", sought.Typed) // It reads only memory.
	l.Query, l.Pages, l.Pages.Count = sought.Typed, pages, several(count, "tenant")
	for _, name := range names {
		t, err := c.Manager.Tenant(v.Context(), name)
		if _, gone := errors.AsType[*call.Error](err); gone {
			continue
		} else if err != nil {
			return view{}, err
		}
		l.Tenants = append(l.Tenants, t)
	}
	return view{Template: "tenants", Title: "Tenants", Section: "tenants", Status: status, Data: l}, nil
}

func (c *console) createTenant(v *visit) (view, error) {
	name, typed := strings.TrimSpace(v.PostForm.Get("name")), v.settings()
	if secretPattern.MatchString(name) { // It would be in the tenant's address.
		return view{}, errSecret
	}
	_, _, err := c.Manager.PutTenant(v.Context(), name, manage.Change{Settings: typed}.JSON(), manage.Condition{Absent: true}, v.actor())
	if refused, ok := errors.AsType[*call.Error](err); ok {
		return c.listTenants(v, tenantList{Name: name, Typed: typed, Problem: refused.Message}, refused.Code.AdminStatus())
	} else if err != nil {
		return view{}, err
	}
	return v.redirect("/tenants/" + name)
}

type tenantForm struct {
	manage.Tenant
	Providers []string
	Changes   []audit.Entry
	Saved     bool
	Problem   string
}

func (c *console) tenant(v *visit) (view, error) { return c.showTenant(v, nil) }

// showTenant keeps what was typed after a mistake in it, but for secrets.
func (c *console) showTenant(v *visit, refused *call.Error) (view, error) {
	t, err := c.Manager.Tenant(v.Context(), v.PathValue("name"))
	if _, gone := errors.AsType[*call.Error](err); gone {
		return view{}, refusal{http.StatusNotFound, "There is no such tenant", "It may have been deleted."}
	} else if err != nil {
		return view{}, err
	}
	t.Warnings = c.Manager.Warnings(v.Context(), t.Allow, t.AllowActions)
	form, shown := tenantForm{Tenant: t, Saved: v.Form.Has("saved")}, view{Template: "tenant", Title: t.Name, Section: "tenants"}
	if refused != nil {
		if form.Problem, shown.Status = refused.Message, refused.Code.AdminStatus(); refused.Code == call.InvalidArgument {
			form.Settings, form.ETag = v.settings(), v.PostForm.Get("etag")
		}
	}
	for _, p := range c.Invoker.Snapshot().Catalog.Providers {
		form.Providers = append(form.Providers, p.Name)
	}
	form.Changes, err = c.Store.Calls(v.Context(), call.Filter{Tenant: t.Name, Status: audit.TenantChange, Limit: shownChanges})
	shown.Data = form
	return shown, err
}

func (c *console) saveTenant(v *visit) (view, error) {
	change := manage.Change{Settings: v.settings(), Credentials: map[string]map[string]string{}}
	for _, provider := range v.PostForm["remove"] {
		change.Credentials[provider] = map[string]string{}
	}
	for _, line := range v.lines("credentials") {
		provider := v.word("provider")
		name, value, _ := strings.Cut(line, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); name == "" || value == "" || provider == "" || value[0] == '"' {
			return c.showTenant(v, call.Errorf(call.InvalidArgument, "for credentials, choose a provider and write each line as name = value, without quotes"))
		}
		if change.Credentials[provider] == nil {
			change.Credentials[provider] = map[string]string{}
		}
		change.Credentials[provider][name] = value
	}
	t, _, err := c.Manager.PutTenant(v.Context(), v.PathValue("name"), change.JSON(), v.unchanged(), v.actor())
	return c.afterChange(v, err, "/tenants/"+t.Name+"?saved")
}

func (c *console) deleteTenant(v *visit) (view, error) {
	_, err := c.Manager.DeleteTenant(v.Context(), v.PathValue("name"), v.unchanged(), v.actor())
	return c.afterChange(v, err, link("/tenants", endedParameter, v.PathValue("name"))+"&back")
}

func (c *console) afterChange(v *visit, err error, next string) (view, error) {
	if refused, ok := errors.AsType[*call.Error](err); ok {
		return c.showTenant(v, refused)
	} else if err != nil {
		return view{}, err
	}
	return v.redirect(next)
}

// unchanged keeps a form from undoing what someone else has saved since it was shown.
func (v *visit) unchanged() manage.Condition {
	return manage.Condition{Match: []string{v.PostForm.Get("etag")}}
}

func (v *visit) settings() manage.Settings {
	text := func(name string) string { return strings.TrimSpace(v.PostForm.Get(name)) }
	return manage.Settings{
		Allow: v.patterns("allow"), AllowActions: v.patterns("allow_actions"), RateLimit: text("rate_limit"), Quota: text("quota"), ReplayWindow: text("replay_window"),
		Groups: v.lines("groups"), RecordArguments: v.PostForm.Has("record_arguments"), Redact: v.lines("redact"),
	}
}

// patterns reads a field of words with spaces, commas or line ends between. It is nil if there are none.
func (v *visit) patterns(name string) []string {
	return append([]string(nil), strings.Fields(strings.ReplaceAll(v.PostForm.Get(name), ",", " "))...)
}

// lines reads a field's lines that are not blank.
func (v *visit) lines(name string) (lines []string) {
	for line := range strings.Lines(v.PostForm.Get(name)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
