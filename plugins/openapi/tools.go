package openapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caphost/caphost/plugins/internal/connector"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/openapi"
	"github.com/caphost/caphost/sdk/openapi/tree"
)

func origin(op *openapi.Operation) string { return op.Method + " " + op.Path }

var routeGlob = regexp.MustCompile(`^[A-Za-z*]+ [/*]`)

// matches compares a glob with one kind of name, so that "post*" does not take in every POST.
func matches(glob string, op *openapi.Operation) bool {
	names := []string{op.ID}
	switch kind, tag, _ := strings.Cut(glob, ":"); {
	case strings.EqualFold(kind, "tag"):
		glob, names = strings.TrimSpace(tag), op.Tags
	case routeGlob.MatchString(glob):
		names = []string{origin(op)}
	case strings.HasPrefix(glob, "/"):
		names = []string{op.Path}
	}
	return connector.Matches([]string{glob}, names...)
}

// choose returns the places of the operations to serve.
func (p *plugin) choose(all []sdk.RawCapability, source *openapi.Source) (chosen []int, skipped []sdk.Skipped) {
	wanted, skipped := p.Choose(p.setup.Name, all, func(glob string, i int) bool { return matches(glob, source.Operations[i]) })
	for _, i := range wanted {
		op := source.Operations[i]
		named := func(glob string) bool {
			return !strings.Contains(glob, "*") && !strings.HasPrefix(strings.ToLower(glob), "tag:") && (matches(glob, op) || glob == all[i].Name)
		}
		if op.Internal && !slices.ContainsFunc(p.Include, named) {
			skipped = append(skipped, sdk.Skipped{Origin: origin(op), Reason: "it is marked x-internal; to serve it, name it in include, without a *"})
		} else {
			chosen = append(chosen, i)
		}
	}
	return chosen, skipped
}

// maxUnread bounds the faults of one document that are listed.
const maxUnread = 50

// unread lists what was read past. That is known only once the schemas have been translated.
func unread(source *openapi.Source) (skipped []sdk.Skipped) {
	for _, u := range source.Unread {
		skipped = append(skipped, sdk.Skipped{Origin: u.Name, Reason: u.Reason})
	}
	add := func(faults []tree.Error, consequence string) {
		for _, e := range faults[:min(len(faults), maxUnread)] {
			skipped = append(skipped, sdk.Skipped{Origin: fmt.Sprintf("%s:%d", e.File, e.Line), Reason: e.Message + consequence})
		}
	}
	add(source.Dangling, "; a parameter is then left out, and a schema takes any value")
	add(slices.DeleteFunc(source.Invalid, func(e tree.Error) bool { return !strings.HasSuffix(e.Message, "written twice") }), ", and only the last counts")
	return skipped
}

func (p *plugin) tools(source *openapi.Source) (listing sdk.Listing, _ *api, err error) {
	if len(source.Operations)+len(source.Unread) == 0 {
		return listing, nil, sdk.InvalidArgument("document", "has no operations under paths")
	}
	all := make([]sdk.RawCapability, len(source.Operations))
	for i, op := range source.Operations {
		all[i] = sdk.RawCapability{Name: op.ID, Origin: origin(op)}
	}
	p.Name(p.setup.Name, all)
	var chosen []int
	chosen, listing.Skipped = p.choose(all, source)

	served := &api{base: p.baseURL, operations: map[string]*operation{}}
	server := func(i int) string { return strings.TrimRight(source.Details[i].Get("baseUrl").Text(), "/") }
	var usual string
	if p.baseURL == nil && len(chosen) > 0 {
		uses := map[string]int{}
		for _, i := range chosen {
			if uses[server(i)]++; uses[server(i)] > uses[usual] {
				usual = server(i)
			}
		}
		if served.base, err = p.defaultBase(usual); err != nil {
			return listing, nil, err
		}
	}

	schemas := newSchemas(source)
	for _, i := range chosen {
		tool, described := all[i], source.Operations[i]
		op, err := compile(described, source.Details[i], schemas, &p.settings, &tool)
		if p.baseURL == nil && server(i) != usual {
			err = fmt.Errorf("its server is %q, and requests go only to %q; serve it from another block, with base_url and include", server(i), usual)
		}
		if err != nil {
			listing.Skipped = append(listing.Skipped, sdk.Skipped{Origin: tool.Origin, Reason: err.Error()})
			continue
		}
		tool.Action = described.Method != http.MethodGet && described.Method != http.MethodHead
		tool.Title, tool.Description = words(described)
		listing.Capabilities, served.operations[tool.Origin] = append(listing.Capabilities, tool), op
	}
	listing.Shared = schemas.shared()
	listing.Skipped = append(listing.Skipped, unread(source)...)
	return listing, served, nil
}

// defaultBase reads a server's URL, which may be relative to the document's.
func (p *plugin) defaultBase(server string) (*url.URL, error) {
	whole := server
	if at, err := url.Parse(string(p.Document)); err == nil && isURL(at.String()) {
		if at, err = at.Parse(cmp.Or(server, "/")); err == nil {
			at.User = nil
			whole = at.String()
		}
	}
	base, err := parseBase(whole)
	switch {
	case err == nil:
		return base, nil
	case server == "":
		return nil, sdk.InvalidArgument("base_url", "is required, because the document names no server")
	case strings.HasPrefix(server, "/") && !strings.HasPrefix(server, "//"):
		return nil, sdk.InvalidArgument("base_url", `is required, because the document names only a path; write "https://HOST%.200s"`, server)
	}
	return nil, sdk.InvalidArgument("base_url", "is required, because the document's server %.200q is not a whole URL", server)
}

func words(op *openapi.Operation) (title, description string) {
	const longestTitle = 80
	summary, more := strings.TrimSpace(op.Summary), strings.TrimSpace(op.Description)
	if len(summary) <= longestTitle {
		title = summary
	}
	if strings.HasPrefix(more, strings.TrimSuffix(summary, ".")) {
		summary = ""
	}
	description = cmp.Or(strings.TrimSpace(summary+"\n\n"+more), origin(op))
	if op.Deprecated {
		description = "Deprecated. " + description
	}
	return title, description
}
