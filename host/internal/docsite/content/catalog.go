package content

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
)

// branch is an item while the catalog is put in order.
type branch struct {
	Item
	rank     int // its place in a site's own navigation, or 0
	order    *float64
	name     string // of the file or folder; empty for a folder's own page, which comes first
	tutorial *Tutorial
	children []*branch
}

// outline arranges the pages of one view. A group is made only once a page needs it.
type outline struct {
	site      *Site
	preferred []Locale
	pages     []*Tutorial
	byPath    map[string][]*Tutorial // without extension
	placed    map[*Tutorial]bool
	groups    map[string]*branch
	ranks     int
}

// arrange returns the top of the catalog: what the site's own navigation
// lists, in its sections, and then the other pages, in their folders.
func (s *Site) arrange(pages []*Tutorial, preferred []Locale) []*branch {
	o := &outline{s, preferred, pages, map[string][]*Tutorial{}, map[*Tutorial]bool{}, map[string]*branch{".": {}}, 0}
	for _, t := range pages {
		o.byPath[stem(t.path)] = append(o.byPath[stem(t.path)], t)
	}
	for _, from := range preferred {
		for _, l := range s.layouts {
			o.follow(l.nav, from, l.group, func() *branch { return o.folder(l.group, ".", o.groups["."]) }, map[string]int{})
		}
	}
	o.gather(".", o.groups["."])
	return o.groups["."].children
}

var notInSlug = regexp.MustCompile(`[^\pL\pN.]+`)

// follow places the pages that items name in one locale, in the group with that slug.
func (o *outline) follow(items []navItem, from Locale, slug string, group func() *branch, taken map[string]int) {
	adopt := func(b *branch) {
		parent := group()
		o.ranks++
		b.rank, parent.children = o.ranks, append(parent.children, b)
	}
	for _, item := range items {
		switch {
		case item.items != nil && item.title == "":
			o.follow(item.items, from, slug, group, taken)
		case item.items != nil:
			if !o.hasPages(item.items, from) {
				continue // It must not even take a slug, as that would betray a hidden page.
			}
			own := path.Join(slug, cmp.Or(strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(item.title), "-"), "-."), "section"))
			if taken[own]++; taken[own] > 1 {
				own = fmt.Sprintf("%s~%d", own, taken[own])
			}
			o.follow(item.items, from, own, func() *branch {
				if o.groups[own] == nil {
					b := &branch{Item: Item{Type: "group", Slug: own, Title: item.title}}
					adopt(b)
					o.groups[own] = b
				}
				return o.groups[own]
			}, taken)
		case item.locale != from:
		case item.folder != "":
			if !o.hasPages([]navItem{item}, from) {
				continue
			}
			group() // It must be there first, or a folder of the same slug would be put inside itself.
			var all branch
			o.gather(item.folder, &all)
			sortSiblings(all.children)
			for _, b := range all.children {
				adopt(b)
			}
		case item.page != "":
			for _, t := range o.unplaced(item.page) {
				adopt(o.leaf(t, item.title))
			}
		}
	}
}

func (o *outline) unplaced(page string) []*Tutorial {
	pages := o.byPath[page]
	if pages == nil {
		pages = o.byPath[path.Join(page, "index")]
	}
	return slices.DeleteFunc(slices.Clone(pages), func(t *Tutorial) bool { return o.placed[t] })
}

func (o *outline) hasPages(items []navItem, from Locale) bool {
	return slices.ContainsFunc(items, func(item navItem) bool {
		if item.locale == from && item.folder != "" {
			return slices.ContainsFunc(o.pages, func(t *Tutorial) bool { _, ok := under(item.folder, t.path); return ok && !o.placed[t] })
		}
		return item.locale == from && item.page != "" && len(o.unplaced(item.page)) > 0 || o.hasPages(item.items, from)
	})
}

func (o *outline) leaf(t *Tutorial, label string) *branch {
	o.placed[t] = true
	b := &branch{Item: Item{Type: "tutorial", Title: t.Title, Slug: t.Slug}, order: t.order, tutorial: t}
	if label != "" && t.Title == stem(path.Base(t.file)) {
		b.Title = label
	}
	if defaultSlug(t.path) != path.Dir(t.path) {
		b.name = stem(path.Base(t.path))
	}
	return b
}

// gather puts the pages under dir that have no place yet into top, in their folders.
func (o *outline) gather(dir string, top *branch) {
	for _, t := range o.pages {
		if _, ok := under(dir, t.path); !ok || o.placed[t] || t.path == dir {
			continue
		}
		leaf, parent := o.leaf(t, ""), o.folder(path.Dir(t.path), dir, top)
		if parent.children = append(parent.children, leaf); leaf.name != "" {
			continue
		}
		// A folder's own page speaks for the folder, and to Docusaurus it is the category itself.
		parent.order = cmp.Or(parent.order, leaf.order)
		if slices.ContainsFunc(o.preferred, func(from Locale) bool { _, ok := o.site.categories[groupKey{from, path.Dir(t.path)}]; return ok }) {
			leaf.rank = -1
		}
	}
}

// folder returns the group for dir, which is topDir or is under it.
func (o *outline) folder(dir, topDir string, top *branch) *branch {
	if dir == topDir {
		return top
	}
	if o.groups[dir] == nil {
		b := &branch{Item: Item{Type: "group", Slug: dir}, name: path.Base(dir)}
		for _, from := range o.preferred {
			category, matter := o.site.categories[groupKey{from, dir}], o.site.groups[groupKey{from, dir}]
			b.Title, b.order = cmp.Or(b.Title, category.title, matter.title), cmp.Or(b.order, category.order, matter.order)
		}
		b.Title = cmp.Or(b.Title, b.name)
		parent := o.folder(path.Dir(dir), topDir, top)
		o.groups[dir], parent.children = b, append(parent.children, b)
	}
	return o.groups[dir]
}

// sortSiblings goes by rank, then by order, then by name. What lacks a rank or an order comes after what has one.
func sortSiblings(siblings []*branch) {
	never := math.Inf(1)
	slices.SortFunc(siblings, func(a, b *branch) int {
		if c := cmp.Or(cmp.Compare(cmp.Or(a.rank, math.MaxInt), cmp.Or(b.rank, math.MaxInt)), cmp.Compare(*cmp.Or(a.order, &never), *cmp.Or(b.order, &never))); c != 0 {
			return c
		}
		return cmp.Or(compareNames(a.name, b.name), strings.Compare(a.name, b.name), strings.Compare(a.Type, b.Type), strings.Compare(a.Slug, b.Slug))
	})
}

// compareNames ignores letter case, and takes a run of digits as a number.
func compareNames(a, b string) int {
	cutNumber := func(s string) (number, rest string) {
		rest = strings.TrimLeft(s, "0123456789")
		return s[:len(s)-len(rest)], rest
	}
	for a, b = strings.ToLower(a), strings.ToLower(b); a != "" && b != ""; {
		m, restA := cutNumber(a)
		n, restB := cutNumber(b)
		if m == "" || n == "" {
			m, n, restA, restB = a[:1], b[:1], a[1:], b[1:]
		} else {
			m, n = strings.TrimLeft(m, "0"), strings.TrimLeft(n, "0")
		}
		if c := cmp.Or(len(m)-len(n), strings.Compare(m, n)); c != 0 {
			return c
		}
		a, b = restA, restB
	}
	return len(a) - len(b)
}

// addItems appends siblings and all beneath them. If any has a rank, they are
// numbered from 1. Otherwise those without an order share the sortOrder that is returned.
func (v *View) addItems(siblings []*branch, parentID *string) (last float64) {
	sortSiblings(siblings)
	for i, b := range siblings {
		if siblings[0].rank != 0 {
			b.order = new(float64(i + 1))
		}
		if b.order != nil {
			last = max(last, math.Floor(*b.order)+1)
		}
		b.ID, b.ParentID, b.SortOrder, b.Published = b.Type+":"+b.Slug, parentID, *cmp.Or(b.order, &last), true
		if v.Catalog = append(v.Catalog, b.Item); b.tutorial != nil {
			v.Tutorials = append(v.Tutorials, b.tutorial)
		} else {
			v.addItems(b.children, &b.ID)
		}
	}
	return last
}
