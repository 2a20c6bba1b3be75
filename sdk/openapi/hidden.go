package openapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// Hidden is an operation that [Load] leaves out, as its author does not publish it.
type Hidden struct {
	Method, Path string
	Key          string // that says so
	File         string
	Line         int
}

var hidingKeys = []string{"x-internal", "x-hidden", "x-excluded", "x-private", "x-draft"}

// hides notes the operation if it, its path, one of its tags or the whole document is
// marked. A mistake must not publish it, so any value but false marks it, in any letter case.
func (l *loader) hides(op *Operation, src source) bool {
	if l.tags == nil {
		l.tags = map[string]*tree.Node{}
		for _, tag := range l.resolve(l.root.Get("tags")).List() {
			tag = l.resolve(tag)
			if key, _ := hidingFlag(tag); key != "" {
				l.tags[strings.ToLower(tag.Get("name").Text())] = tag
			}
		}
	}
	owners := []*tree.Node{src.node, src.item, l.root}
	for _, name := range op.Tags {
		owners = append(owners, l.tags[strings.ToLower(name)])
	}
	for _, owner := range owners {
		if key, flag := hidingFlag(owner); key != "" {
			l.doc.Hidden = append(l.doc.Hidden, Hidden{op.Method, op.Path, key, flag.File, flag.Line})
			return true
		}
	}
	return false
}

// hidingFlag returns the member of owner that hides it, or "" and nil.
func hidingFlag(owner *tree.Node) (string, *tree.Node) {
	for written, flag := range owner.Members() {
		// With no space after its colon, {x-internal:true} is a key without a value.
		key, _, _ := strings.Cut(strings.ToLower(written), ":")
		if key = strings.TrimSpace(key); slices.Contains(hidingKeys, key) && (flag.True() || flag.Kind() != tree.Bool) {
			return key, flag
		}
	}
	return "", nil
}

// Without returns the document without the operations that another, such as its translation, hides.
func (d *Document) Without(hidden []Hidden) *Document {
	marked := map[[2]string]bool{}
	for _, h := range hidden {
		marked[[2]string{h.Method, h.Path}] = true
	}
	isHidden := func(op *Operation) bool { return marked[[2]string{op.Method, op.Path}] }
	rest := *d
	rest.Operations, rest.byID = slices.DeleteFunc(slices.Clone(d.Operations), isHidden), maps.Clone(d.byID)
	maps.DeleteFunc(rest.byID, func(_ string, op *Operation) bool { return isHidden(op) })
	return &rest
}
