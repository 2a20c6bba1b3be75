package console

import (
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// place is where in a list a page is. It names a neighbouring item and not a
// number, so a page stays the same while the list grows. The zero place is the start.
type place struct {
	// past is the item before the page, and shortOf the one after it.
	past, shortOf string
}

// pagerWords name a list's links, and a place's two parameters in the address.
type pagerWords struct {
	ToFirst, ToPrevious, ToNext string
	past, shortOf               string
}

var newestFirst = pagerWords{"Newest", "Newer", "Older", "before", "after"}

// pager is what stands under every list.
type pager struct {
	pagerWords
	// Count is of all that the filters match, on any page.
	Count string
	// A link is empty if there is no such page. Each keeps the filters.
	First, Previous, Next string
}

// listing is a list that is read a page at a time, in either direction.
type listing[T any] struct {
	size  int
	words pagerWords
	id    func(T) string
	// read returns the items nearest to a place, in the list's order.
	read func(at place, limit int) ([]T, error)
}

// page returns the page that the address asks for. filters are as link takes them.
func (l listing[T]) page(v *visit, path string, filters ...string) (items []T, p pager, err error) {
	at := place{past: v.word(l.words.past)}
	if at.past == "" {
		at.shortOf = v.word(l.words.shortOf)
	}
	items, err = l.read(at, l.size+1)
	if err == nil && at.shortOf != "" && len(items) <= l.size { // Going back has reached the start.
		at = place{}
		items, err = l.read(at, l.size+1)
	}
	to := func(parameter string, item T) string {
		return link(path, append(slices.Clip(filters), parameter, l.id(item))...)
	}
	p.pagerWords = l.words
	if len(items) > l.size {
		if at.shortOf != "" {
			items = items[1:]
		}
		items = items[:l.size]
		p.Next = to(l.words.past, items[l.size-1])
	}
	if at != (place{}) {
		if p.First = link(path, filters...); len(items) > 0 {
			p.Previous = to(l.words.shortOf, items[0])
		}
	}
	return items, p, err
}

// several writes a count with its noun, as "1 key" or "1,200 keys".
func several(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}
