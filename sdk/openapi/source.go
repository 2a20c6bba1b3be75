package openapi

import (
	"cmp"
	"fmt"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// Source is a description with nothing cut or inlined, for a program that makes
// requests by it. Its operations have no View. It is for one goroutine, and keeps
// every file in memory.
type Source struct {
	*Document
	// Details has all that applies to each of Operations, in the terms of OpenAPI 3:
	// baseUrl, parameters, requestBody and responses. Schemas are as they were written.
	Details []*tree.Node
	Unread  []Unread

	loader *loader
}

// Unread is an operation, or a path, of which nothing could be read.
type Unread struct{ Name, Reason string }

// Read is [Load] for a Source.
func Read(entry string, read func(name string) (string, error)) (*Source, error) {
	l, details, err := load(entry, read, false)
	if err != nil {
		return nil, err
	}
	return &Source{l.doc, details, l.unread, l}, nil
}

// Resolve follows n for as long as it is a reference, with the members beside
// each $ref taking precedence. It returns nil for one that leads nowhere.
func (s *Source) Resolve(n *tree.Node) *tree.Node {
	if n = s.loader.resolve(n); isRef(n) {
		return nil
	}
	return n
}

// Target returns what the $ref in n points at, and a name for it that means the
// same from every file. It returns nil if n has no $ref that leads to a value.
func (s *Source) Target(n *tree.Node) (to *tree.Node, name string) {
	if !isRef(n) || s.Resolve(tree.NewObject().Set("$ref", n.Get("$ref"))) == nil {
		return nil, ""
	}
	to, name, _ = s.loader.lookup(n.Get("$ref"))
	return to, name
}

func (l *loader) whyDangling(n *tree.Node) string {
	_, _, err := l.lookup(n.Get("$ref"))
	return fmt.Sprintf("its $ref %.200q cannot be followed: %v", n.Get("$ref").Text(), cmp.Or(err, errEndless))
}
