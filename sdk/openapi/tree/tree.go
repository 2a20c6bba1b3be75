// Package tree reads YAML and JSON into one ordered form that can be asked
// about without checking each step: every method takes a nil [Node] as a
// value that is not there. It has no stable API.
package tree

import (
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind is the JSON type of a node.
type Kind uint8

// The kinds. A missing node is Null.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// Node is a value. YAML aliases share nodes, but there are no cycles.
type Node struct {
	File string // where it was read; empty if it was made
	Line int

	kind  Kind
	text  string
	keys  []string
	items []*Node
	index map[string]int // of keys, once there are many
}

// Error is a fault at a line of a file.
type Error struct {
	File    string
	Line    int // 0 if unknown
	Message string
}

// Error gives the place and the fault.
func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// NewString makes a string.
func NewString(s string) *Node { return &Node{kind: String, text: s} }

// NewBool makes a boolean.
func NewBool(b bool) *Node { return &Node{kind: Bool, text: fmt.Sprint(b)} }

// NewArray makes an array.
func NewArray(items ...*Node) *Node { return &Node{kind: Array, items: items} }

// NewObject makes an empty object.
func NewObject() *Node { return &Node{kind: Object} }

// Kind returns the type of n.
func (n *Node) Kind() Kind {
	if n == nil {
		return Null
	}
	return n.kind
}

// Text returns a string's content, a number or boolean as JSON, and otherwise "".
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	return n.text
}

// True reports whether n is the boolean true.
func (n *Node) True() bool { return n.Kind() == Bool && n.text == "true" }

// Len is the number of items or members.
func (n *Node) Len() int {
	if n == nil {
		return 0
	}
	return len(n.items)
}

// List returns an array's items. Any other value but null is a list of one,
// as people write it.
func (n *Node) List() []*Node {
	switch n.Kind() {
	case Null:
		return nil
	case Array:
		return n.items
	default:
		return []*Node{n}
	}
}

// Members yields an object's members in the order written.
func (n *Node) Members() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if n == nil {
			return
		}
		for i, key := range n.keys {
			if !yield(key, n.items[i]) {
				return
			}
		}
	}
}

// Get returns an object's member, or nil.
func (n *Node) Get(key string) *Node {
	if i := n.find(key); i >= 0 {
		return n.items[i]
	}
	return nil
}

// Set adds or replaces a member, unless value is nil, and returns n.
func (n *Node) Set(key string, value *Node) *Node {
	if value == nil {
		return n
	}
	if i := n.find(key); i >= 0 {
		n.items[i] = value
		return n
	}
	n.keys, n.items = append(n.keys, key), append(n.items, value)
	if len(n.keys) > 16 {
		if n.index == nil {
			n.index = map[string]int{}
		}
		for i := len(n.index); i < len(n.keys); i++ {
			n.index[n.keys[i]] = i
		}
	}
	return n
}

// Without returns a new object with the members of n but those named.
func (n *Node) Without(keys ...string) *Node {
	out := NewObject()
	for key, value := range n.Members() {
		if !slices.Contains(keys, key) {
			out.Set(key, value)
		}
	}
	return out
}

// AppendJSON appends n as compact JSON. Bad UTF-8 is replaced.
func (n *Node) AppendJSON(to []byte) []byte {
	switch n.Kind() {
	case Null:
		return append(to, "null"...)
	case Bool, Number:
		return append(to, n.text...)
	case String:
		to, _ = jsontext.AppendQuote(to, n.text)
		return to
	default:
	}
	brackets := "[]"
	if n.kind == Object {
		brackets = "{}"
	}
	to = append(to, brackets[0])
	for i, item := range n.items {
		if i > 0 {
			to = append(to, ',')
		}
		if n.kind == Object {
			to, _ = jsontext.AppendQuote(to, n.keys[i])
			to = append(to, ':')
		}
		to = item.AppendJSON(to)
	}
	return append(to, brackets[1])
}

func (n *Node) find(key string) int {
	if n == nil {
		return -1
	}
	if n.index == nil {
		return slices.Index(n.keys, key)
	}
	if i, ok := n.index[key]; ok {
		return i
	}
	return -1
}
