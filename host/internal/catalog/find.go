package catalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/caphost/caphost/host/internal/search"
)

// The bounds of a search, on either transport.
const (
	MaxQuery     = 2000 // characters
	DefaultFound = 5
	MaxFound     = 50
)

// index has every capability, whatever its health and whoever may call it. It is
// built by the first search, and passes from catalog to catalog while their words are the same.
type index struct {
	once sync.Once
	*search.Index
}

// document weighs a capability's words as the docs endpoint does an operation's.
func (c *Capability) document() search.Document {
	body := []string{c.Description}
	input, _ := c.Contract.Shown()
	for _, p := range input.Properties {
		body = append(body, p.Name)
	}
	return search.Document{Title: cmp.Or(c.Title, c.Name), Keywords: c.Name + " " + c.Offers[0].Origin, Body: strings.Join(body, " ")}
}

func (c *Capability) readsLike(other *Capability) bool {
	return c.tools == other.tools || c.document() == other.document()
}

// Search returns the places in Capabilities of those that match query and are
// wanted, best first. One whose name is the query is the best.
func (c *Catalog) Search(query string, wanted func(place int) bool) []int {
	c.index.once.Do(func() {
		docs := make([]search.Document, len(c.Capabilities))
		for i, capability := range c.Capabilities {
			docs[i] = capability.document()
		}
		c.index.Index = search.New(docs)
	})
	var places []int
	exact, named := slices.BinarySearchFunc(c.Capabilities, strings.ToLower(strings.TrimSpace(query)), func(c *Capability, name string) int { return strings.Compare(c.Name, name) })
	if named && wanted(exact) {
		places = append(places, exact)
	}
	for _, hit := range c.index.FindAmong(query, wanted) {
		if !named || hit.Doc != exact {
			places = append(places, hit.Doc)
		}
	}
	return places
}

// Find returns the tools that best match query. A limit of zero is DefaultFound.
func (l *Listing) Find(query string, limit int) []*Tool {
	places := l.catalog.Search(query, func(place int) bool { return l.placed[place] != nil })
	tools := make([]*Tool, min(len(places), cmp.Or(limit, DefaultFound), MaxFound))
	for i := range tools {
		tools[i] = l.placed[places[i]]
	}
	return tools
}
