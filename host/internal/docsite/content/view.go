package content

import (
	"cmp"
	"maps"
	"slices"
)

// View is all that requests in one locale, for one host, may see. It is built
// from visible things alone, so nothing in it betrays a hidden one.
type View struct {
	// Catalog lists each group before what it holds, and then the platforms.
	Catalog   []Item
	Tutorials []*Tutorial // in the order of the catalog
	Platforms []*Platform // in the order of names

	bySlug map[string]*Tutorial
}

// Item is a line of the catalog.
type Item struct {
	ID        string  `json:"id"`
	ParentID  *string `json:"parentId"`
	Type      string  `json:"type"`
	Title     string  `json:"title"`
	Slug      string  `json:"slug"`
	SortOrder float64 `json:"sortOrder"`
	Published bool    `json:"published"`
}

type viewKey struct {
	locale Locale
	host   string
}

// View returns what shows for a Host header. Hosts that no rule tells apart
// share one view, so clients cannot make the site grow.
func (s *Site) View(locale Locale, host string) *View {
	if host = hostName(host); !s.hosts[host] {
		host = ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := viewKey{locale, host}
	if s.views[key] == nil {
		s.views[key] = s.newView(locale, host)
	}
	return s.views[key]
}

// Tutorial returns the page with that slug, or nil.
func (v *View) Tutorial(slug string) *Tutorial { return v.bySlug[cleanSlug(slug)] }

// Platform returns the platform of that name, or nil.
func (v *View) Platform(name string) *Platform {
	if i, ok := slices.BinarySearchFunc(v.Platforms, name, func(p *Platform, name string) int { return cmp.Compare(p.Name, name) }); ok {
		return v.Platforms[i]
	}
	return nil
}

// Label is the platform's title, or its name if it has none.
func (p *Platform) Label() string { return cmp.Or(p.Title, p.Name) }

func (s *Site) newView(locale Locale, host string) *View {
	v := &View{bySlug: map[string]*Tutorial{}}
	preferred := []Locale{locale, bothLocales, locale.Other()}
	visible := slices.DeleteFunc(slices.Clone(s.tutorials), func(t *Tutorial) bool { return !t.visible.on(host) })
	moved := contested(visible)
	var pages []*Tutorial
	var aliases []string // for each of pages, the slug that it might have had
	platforms := map[string]*Platform{}
	for _, from := range preferred {
		for _, t := range visible {
			alias := t.inFolder.Slug
			if moved[t.Slug] {
				t, alias = t.inFolder, t.Slug
			}
			if t.Locale == from && v.bySlug[t.Slug] == nil {
				v.bySlug[t.Slug], pages, aliases = t, append(pages, t), append(aliases, alias)
			}
		}
		for _, p := range s.platforms {
			if p.locale == from && p.visible.on(host) && platforms[p.Name] == nil {
				platforms[p.Name] = p
			}
		}
	}
	for i, alias := range aliases {
		v.bySlug[alias] = cmp.Or(v.bySlug[alias], pages[i])
	}
	last := v.addItems(s.arrange(pages, preferred), nil)
	for _, name := range slices.Sorted(maps.Keys(platforms)) {
		v.Platforms = append(v.Platforms, platforms[name])
		v.Catalog = append(v.Catalog, Item{ID: "platform:" + name, Type: "platform", Title: platforms[name].Label(), Slug: name, SortOrder: last, Published: true})
	}
	return v
}
