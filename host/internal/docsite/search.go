package docsite

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/caphost/caphost/host/internal/docsite/content"
	"github.com/caphost/caphost/host/internal/search"
)

type searchItem struct {
	Type     string         `json:"type"`
	Title    string         `json:"title"`
	Slug     string         `json:"slug,omitzero"`
	Platform string         `json:"platform,omitzero"`
	ID       string         `json:"id,omitzero"`
	Method   string         `json:"method,omitzero"`
	Path     string         `json:"path,omitzero"`
	Locale   content.Locale `json:"locale"`
	Snippet  string         `json:"snippet"`
}

// index searches one view. It holds nothing hidden, which could otherwise show
// in how the rest is ranked. It does hold the translations, as people ask in
// English without saying so in locale.
type index struct {
	*search.Index
	items []searchItem
	// subject is, for each item, the first that is the same page or operation.
	subject []int
}

func newIndex(site *content.Site, locale content.Locale, host string) *index {
	x := &index{}
	var docs []search.Document
	first := map[[3]string]int{}
	add := func(item searchItem, doc search.Document) {
		doc.Kind = item.Type
		key := [3]string{item.Slug, item.Platform, item.ID}
		if _, ok := first[key]; !ok {
			first[key] = len(docs)
		}
		docs, x.items, x.subject = append(docs, doc), append(x.items, item), append(x.subject, first[key])
	}
	own := site.View(locale, host)
	for _, from := range []content.Locale{locale, locale.Other()} {
		view := site.View(from, host)
		for _, t := range view.Tutorials {
			if view == own || own.Tutorial(t.Slug) != t {
				add(searchItem{Type: "tutorial", Title: t.Title, Slug: t.Slug, Locale: cmp.Or(t.Locale, from)},
					search.Document{Title: t.Title, Keywords: t.Slug + headings(t.Markdown), Body: t.Markdown})
			}
		}
		for _, p := range view.Platforms {
			if view != own && own.Platform(p.Name) == p {
				continue
			}
			for _, op := range p.Operations {
				title := cmp.Or(op.Summary, op.ID)
				keywords := slices.Concat([]string{p.Name, op.ID, op.Method, op.Path}, op.Tags)
				add(searchItem{Type: "operation", Title: title, Platform: p.Name, ID: op.ID, Method: op.Method, Path: op.Path, Locale: from},
					search.Document{Title: title, Keywords: strings.Join(keywords, " "), Body: cmp.Or(op.Description, title) + "\n" + strings.Join(op.Fields, " ")})
			}
		}
	}
	x.Index = search.New(docs)
	return x
}

// headings returns the lines that look like headings; a comment in a shell
// example may be among them, and does no harm.
func headings(markdown string) string {
	var all strings.Builder
	for line := range strings.Lines(markdown) {
		if strings.HasPrefix(line, "#") {
			all.WriteString(line)
		}
	}
	return all.String()
}

func searchDocs(r request) (any, error) {
	platform := r.text["platform"]
	if platform != "" && r.view.Platform(platform) == nil {
		return nil, errNoPlatform
	}
	build, _ := r.edition.indexes.LoadOrStore(r.view, sync.OnceValue(func() *index { return newIndex(r.edition.site, r.locale, r.host) }))
	x := build.(func() *index)()

	seen := make([]bool, len(x.items))
	hits := slices.DeleteFunc(x.Find(r.text["query"]), func(h search.Hit) bool {
		repeated := seen[x.subject[h.Doc]]
		seen[x.subject[h.Doc]] = true
		return repeated || platform != "" && x.items[h.Doc].Platform != platform
	})
	return paginate(r.arguments, hits, func(h search.Hit) searchItem {
		item := x.items[h.Doc]
		item.Snippet = x.Snippet(h)
		return item
	}), nil
}
