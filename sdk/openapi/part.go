package openapi

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// part is a value ready to be written as JSON, which knows its size.
type part struct {
	json    string // a scalar's
	open    byte   // '{' or '['; 0 for a scalar
	members []member
	to      *target // in an object that is a reference; members are those beside $ref
	size    int     // with every reference left as it is
	refs    int     // how many references it holds, itself included
}

type member struct {
	key   string // as JSON, with its colon; empty in an array
	value *part
}

// target is what a reference leads to.
type target struct {
	name, quoted string
	body         *part
	next         []*target // that body refers to
	// rest marks the tail of a collection too wide for one view, never inlined.
	rest bool
}

func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(s)+2), s) // Bad UTF-8 is replaced.
	return string(quoted)
}

func scalar(json string) *part { return &part{json: json, size: len(json)} }

const refKey = `"$ref":`

func collection(open byte, members []member, to *target) *part {
	p := &part{open: open, members: members, to: to, size: 1}
	if to != nil {
		p.size, p.refs = p.size+len(refKey)+len(to.quoted)+1, 1
	}
	for _, m := range members {
		p.size += len(m.key) + m.value.size + 1
		p.refs += m.value.refs
	}
	p.size = max(p.size, 2)
	return p
}

// eachRef visits the references in p: those beside a $ref before it.
func (p *part) eachRef(visit func(*part)) {
	for _, m := range p.members {
		if m.value.refs > 0 {
			m.value.eachRef(visit)
		}
	}
	if p.to != nil {
		visit(p)
	}
}

// clip shortens s to take at most limit bytes as JSON, and marks the cut.
func clip(s string, limit int) string {
	const mark, widestEscape = "…", len(`\u0000`)
	if len(s)*widestEscape+2 <= limit || len(s) < limit && len(quote(s)) <= limit {
		return s
	}
	end := min(len(s), limit)
	for {
		for end > 0 && end < len(s) && !utf8.RuneStart(s[end]) {
			end--
		}
		over := len(quote(s[:end])) + len(mark) - limit
		if over <= 0 {
			return s[:end] + mark
		}
		end -= (over + widestEscape - 1) / widestEscape
	}
}

// role is how the keys of an object are to be taken.
type role uint8

const (
	keywords role = iota // as OpenAPI and JSON Schema define them
	names                // the author's own, of properties or headers for instance
	data                 // an example or a default: nothing in it is a keyword
)

func roleOf(parent role, key string, value *tree.Node) role {
	switch parent {
	case data:
		return data
	case names:
		return keywords
	default:
	}
	switch key {
	case "example", "value", "dataValue", "default", "enum", "const", "security", "scopes", "mapping":
		return data
	case "examples":
		if value.Kind() == tree.Array {
			return data
		}
		return names
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions",
		"responses", "headers", "content", "encoding", "links", "variables", "securitySchemes":
		return names
	}
	return keywords
}

// forTools reports whether a member is an extension that teaches a reader
// nothing. Those with examples, or the meaning of an enum's values, do.
func forTools(key string, value *tree.Node) bool {
	if !strings.HasPrefix(key, "x-") || value.Get("example") != nil || value.Get("examples") != nil {
		return false
	}
	key = strings.ToLower(key)
	return !strings.Contains(key, "example") && !strings.Contains(key, "sample") && !strings.Contains(key, "enum")
}

type linkKey struct {
	node *tree.Node
	role role
}

// link makes a part of n, queuing what it refers to for linkTargets.
func (l *loader) link(n *tree.Node, r role) *part {
	switch n.Kind() {
	case tree.Null:
		return scalar("null")
	case tree.Bool, tree.Number:
		if len(n.Text()) <= maxLabel {
			return scalar(n.Text())
		}
	default:
	}
	key := linkKey{n, r}
	p := l.parts[key]
	if p != nil {
		return p
	}
	switch n.Kind() {
	case tree.Object:
		p = l.linkObject(n, r)
	case tree.Array:
		members := make([]member, n.Len())
		for i, item := range n.List() {
			members[i].value = l.link(item, r)
		}
		p = collection('[', members, nil)
	default:
		if p = scalar(quote(clip(n.Text(), maxTarget))); p.size < 64 {
			return p // Cheaper to make again than to remember.
		}
	}
	l.parts[key] = p
	return p
}

// constraints beside a $ref add to the target's own, so must not replace them.
var constraints = []string{"properties", "items", "allOf", "anyOf", "oneOf"}

func (l *loader) linkObject(n *tree.Node, r role) *part {
	if l.swagger && r == keywords {
		n = swaggerSchema(n)
	}
	var to *target
	members := make([]member, 0, n.Len())
	if isRef(n) {
		ref := n.Get("$ref")
		adds := n.Get("required").Kind() == tree.Array || slices.ContainsFunc(constraints, func(key string) bool { return n.Get(key) != nil })
		if adds && r == keywords {
			all := append([]*tree.Node{tree.NewObject().Set("$ref", ref)}, n.Get("allOf").List()...)
			return l.linkObject(n.Without("$ref").Set("allOf", tree.NewArray(all...)), r)
		}
		// In an example, a $ref that leads nowhere is taken to be the example's own.
		if node, name, err := l.lookup(ref); err == nil {
			to, n = l.target(linkKey{node, r}, name), n.Without("$ref")
		} else if r != data {
			l.dangle(ref, err)
			members, n = append(members, member{`"x-unresolved":`, l.link(ref, data)}), n.Without("$ref")
		}
	}
	for key, value := range n.Members() {
		if r != keywords || !forTools(key, value) {
			members = append(members, member{quote(clip(key, maxLabel)) + ":", l.link(value, roleOf(r, key, value))})
		}
	}
	return collection('{', members, to)
}

func (l *loader) target(key linkKey, name string) *target {
	t := l.targets[key]
	if t == nil {
		if clip(name, maxLabel) != name {
			name = l.makeName()
		}
		t = &target{name: name, quoted: quote(name)}
		l.targets[key], l.pending = t, append(l.pending, key)
	}
	return t
}

func (l *loader) makeName() string {
	l.made++
	return fmt.Sprintf("#/parts/%d", l.made)
}

// linkTargets works from a queue, so a chain of any length takes no stack.
func (l *loader) linkTargets() {
	for i := 0; i < len(l.pending); i++ {
		key := l.pending[i]
		l.targets[key].setBody(l.fitAlone(l.link(key.node, key.role)))
	}
}

func (t *target) setBody(body *part) {
	t.body = body
	body.eachRef(func(ref *part) { t.next = append(t.next, ref.to) })
}
