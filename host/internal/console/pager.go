package console

import (
	"cmp"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"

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

var (
	// The call log's places are times, and those of other lists are positions.
	byTime      = pagerWords{"Newest", "Newer", "Older", "before", "after"}
	newestFirst = pagerWords{"Newest", "Newer", "Older", "after", "before"}
	byName      = pagerWords{"First", "Previous", "Next", "after", "before"}
)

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
	// anchor is the "#id" of a list that is not at the top of its page.
	anchor string
	id     func(T) string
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
	// Going back has reached the start, or all that followed a place has gone.
	if err == nil && (at.shortOf != "" && len(items) <= l.size || at.past != "" && len(items) == 0) {
		at = place{}
		items, err = l.read(at, l.size+1)
	}
	if err != nil {
		return nil, p, err
	}
	to := func(parameter string, item T) string {
		return link(path, append(slices.Clip(filters), parameter, l.id(item))...) + l.anchor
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
		p.First, p.Previous = link(path, filters...)+l.anchor, to(l.words.shortOf, items[0])
	}
	return items, p, nil
}

// asked returns the place in the address, for the links of another list on the same page to keep.
func (l listing[T]) asked(v *visit) []string {
	return []string{l.words.past, v.word(l.words.past), l.words.shortOf, v.word(l.words.shortOf)}
}

// several writes a count with its noun, as "1 key" or "1,200 keys".
func several(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// among returns a listing's read for those of all that match. A place is looked
// for in all, so it holds even when its item has ceased to match.
func among[T any](all []T, id func(T) string, matches func(T) bool) (read func(place, int) ([]T, error), count int64) {
	matching := func(items []T) []T {
		return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
	}
	return func(at place, limit int) ([]T, error) {
		i := slices.IndexFunc(all, func(item T) bool { return id(item) == cmp.Or(at.past, at.shortOf) })
		if at.shortOf != "" {
			items := matching(all[:max(i, 0)])
			return items[max(len(items)-limit, 0):], nil
		}
		items := matching(all[i+1:])
		return items[:min(len(items), limit)], nil
	}, int64(len(matching(all)))
}

// remembered keeps a list's filters and page in a cookie. A link to the list
// with ?back leads there, however many pages and forms lie between.
func remembered(p page) page {
	const name = "caphost_list"
	return func(v *visit) (view, error) {
		if v.Form.Has("back") {
			kept := url.URL{Path: v.URL.Path}
			if cookie, err := v.Cookie(name); err == nil {
				kept.RawQuery = cookie.Value
			}
			query := kept.Query()
			query.Del("back")
			query[endedParameter] = v.Form[endedParameter]
			kept.RawQuery = query.Encode()
			return v.redirect(kept.String())
		}
		shown, err := p(v)
		if err == nil && shown.Redirect == "" && shown.Status == 0 {
			http.SetCookie(v.w, &http.Cookie{Name: name, Value: v.listQuery().Encode(), Path: v.URL.Path, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: secure(v.Request)})
		}
		return shown, err
	}
}

// endedParameter names, in a list's address, what has just been revoked or deleted.
const endedParameter = "ended"

// listQuery returns the filters and the place in the address.
func (v *visit) listQuery() url.Values {
	query := v.URL.Query()
	query.Del(endedParameter)
	return query
}

// here returns what to put after a form's path, so that its answer can keep the list's page.
func (v *visit) here() template.URL {
	return template.URL(strings.TrimSuffix("?"+v.listQuery().Encode(), "?")) //nolint:gosec // It has just been escaped.
}

// backToList leads to the page of a list that a form was on, which confirms what has ended.
func (v *visit) backToList(path, ended string) (view, error) {
	query := v.listQuery()
	query.Set(endedParameter, ended)
	return v.redirect(path + "?" + query.Encode())
}
