package content

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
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

// branch is an item while the catalog is put in order.
type branch struct {
	Item
	order    *float64
	name     string // of the file or folder
	tutorial *Tutorial
	children []*branch
}

func (s *Site) newView(locale Locale, host string) *View {
	v := &View{bySlug: map[string]*Tutorial{}}
	preferred := []Locale{locale, bothLocales, locale.Other()}
	groups := map[string]*branch{".": {}}
	platforms := map[string]*Platform{}
	for _, from := range preferred {
		for _, t := range s.tutorials {
			if t.Locale != from || !t.visible.on(host) || v.bySlug[t.Slug] != nil {
				continue
			}
			v.bySlug[t.Slug] = t
			leaf := &branch{Item: Item{Type: "tutorial", Title: t.Title, Slug: t.Slug}, order: t.order, tutorial: t}
			if defaultSlug(t.path) != path.Dir(t.path) { // A folder's own page comes first.
				leaf.name = path.Base(t.path)
			}
			parent := s.group(groups, path.Dir(t.path), preferred)
			parent.children = append(parent.children, leaf)
		}
		for _, p := range s.platforms {
			if p.locale == from && p.visible.on(host) && platforms[p.Name] == nil {
				platforms[p.Name] = p
			}
		}
	}
	last := v.addItems(groups["."].children, nil)
	for _, name := range slices.Sorted(maps.Keys(platforms)) {
		v.Platforms = append(v.Platforms, platforms[name])
		v.Catalog = append(v.Catalog, Item{ID: "platform:" + name, Type: "platform", Title: platforms[name].Label(), Slug: name, SortOrder: last, Published: true})
	}
	return v
}

// group returns the branch for a folder, made only once a visible page needs it.
func (s *Site) group(groups map[string]*branch, dir string, preferred []Locale) *branch {
	if groups[dir] == nil {
		b := &branch{Item: Item{Type: "group", Slug: dir}, name: path.Base(dir)}
		for _, from := range preferred {
			matter := s.groups[groupKey{from, dir}]
			b.Title, b.order = cmp.Or(b.Title, matter.title), cmp.Or(b.order, matter.order)
		}
		b.Title = cmp.Or(b.Title, b.name)
		parent := s.group(groups, path.Dir(dir), preferred)
		groups[dir], parent.children = b, append(parent.children, b)
	}
	return groups[dir]
}

// addItems appends siblings and all beneath them. Those without an order come
// after those with one, and share the sortOrder that is returned.
func (v *View) addItems(siblings []*branch, parentID *string) (last float64) {
	for _, b := range siblings {
		if b.order != nil {
			last = max(last, math.Floor(*b.order)+1)
		}
	}
	for _, b := range siblings {
		b.ID, b.ParentID, b.SortOrder, b.Published = b.Type+":"+b.Slug, parentID, *cmp.Or(b.order, &last), true
	}
	slices.SortFunc(siblings, func(a, b *branch) int {
		return cmp.Or(cmp.Compare(a.SortOrder, b.SortOrder), strings.Compare(a.name, b.name), strings.Compare(a.ID, b.ID))
	})
	for _, b := range siblings {
		if v.Catalog = append(v.Catalog, b.Item); b.tutorial != nil {
			v.Tutorials = append(v.Tutorials, b.tutorial)
		} else {
			v.addItems(b.children, &b.ID)
		}
	}
	return last
}
