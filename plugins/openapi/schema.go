package openapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk/openapi"
	"github.com/caphost/caphost/sdk/openapi/tree"
)

// use is what a schema describes, which decides how it is translated.
type use string

const (
	asValue use = "value" // something sent, so without what is readOnly
	asParts use = "parts" // a multipart body, each of whose properties is asPart
	asPart  use = "part"  // a value, or a file where the schema says binary
	asReply use = "reply" // only names and nesting, which is all that is shown of a reply
)

// schemas translates a document's schemas, of any version, into JSON Schema
// 2020-12. It leaves out each keyword that is written wrongly, and so checks
// less rather than lose the tool. Every reference becomes a shared schema.
type schemas struct {
	*openapi.Source
	names   map[target]string
	pending []target
}

type target struct {
	node *tree.Node
	use  use
}

func newSchemas(source *openapi.Source) *schemas {
	return &schemas{Source: source, names: map[target]string{}}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func (s *schemas) share(t target, pointer string) *tree.Node {
	if s.names[t] == "" {
		last := pointer[strings.LastIndex(pointer, "/")+1:]
		s.names[t] = fmt.Sprintf("%.60s.%s.%.5x", notInName.ReplaceAllString(last, "_"), t.use, sha256.Sum256([]byte(pointer)))
		s.pending = append(s.pending, t)
	}
	return tree.NewString("shared:" + s.names[t])
}

// shared returns all that the translated schemas lead to.
func (s *schemas) shared() map[string]json.RawMessage {
	shared := map[string]json.RawMessage{}
	for i := 0; i < len(s.pending); i++ {
		shared[s.names[s.pending[i]]] = s.translate(s.pending[i].node, s.pending[i].use, nil).AppendJSON(nil)
	}
	return shared
}

var (
	unions    = []string{"anyOf", "oneOf"}
	combiners = []string{"allOf", "anyOf", "oneOf"}
	jsonTypes = []string{"string", "number", "integer", "boolean", "array", "object", "null"}
)

// translate returns a new object. whole is the schema that n is a branch of, if it is one.
func (s *schemas) translate(n *tree.Node, u use, whole *tree.Node) *tree.Node {
	out := tree.NewObject()
	switch {
	case n.Kind() == tree.Bool && !n.True():
		return out.Set("allOf", tree.NewArray(n))
	case n.Kind() == tree.Array: // Slack's way to write a choice
		n = tree.NewObject().Set("anyOf", n)
	case u == asPart && isBinary(n):
		return fileSchema().Set("description", ofKind(n.Get("description"), tree.String))
	}
	if to, pointer := s.Target(n); to != nil {
		out.Set("$ref", s.share(target{to, u}, pointer))
	}
	if types := typesOf(n); len(types) == 1 {
		out.Set("type", types[0])
	} else if types != nil {
		out.Set("type", tree.NewArray(types...))
	}
	s.translateInside(out, n, u, cmp.Or(whole, n))
	if u == asReply {
		return out
	}
	for key, value := range n.Members() {
		out.Set(key, constraint(key, value))
	}
	for _, bound := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if n.Get(bound[0]).True() {
			out = out.Without(bound[1]).Set(bound[0], out.Get(bound[1]))
		}
	}
	if n.Get("nullable").True() || n.Get("x-nullable").True() {
		return orNull(out)
	}
	return out
}

func (s *schemas) translateInside(out, n *tree.Node, u use, whole *tree.Node) {
	field, item := asValue, asValue
	switch u {
	case asReply:
		field, item = u, u
	case asParts:
		field = asPart
	case asPart:
		item = u
	case asValue:
	}
	properties := tree.NewObject()
	for name, property := range n.Get("properties").Members() {
		if u == asReply || !s.readOnly(property) {
			out.Set("properties", properties.Set(name, s.translate(property, field, nil)))
		}
	}
	if items := n.Get("items"); items != nil && n.Get("prefixItems") == nil {
		out.Set("items", s.translate(items, item, nil))
	}
	for _, key := range combiners {
		if branches := n.Get(key).List(); len(branches) > 0 {
			translated := make([]*tree.Node, len(branches))
			for i, branch := range branches {
				translated[i] = s.translate(s.withoutLoop(branch, n), u, whole)
			}
			if key == "oneOf" && n.Get("anyOf") == nil && s.discriminated(n) {
				key = "anyOf" // The discriminator tells apart what the schemas may not.
			}
			out.Set(key, tree.NewArray(translated...))
		}
	}
	if u == asReply {
		return
	}

	var required []*tree.Node
	for _, name := range ofKind(n.Get("required"), tree.Array).List() {
		if !slices.ContainsFunc(required, func(other *tree.Node) bool { return other.Text() == name.Text() }) && !s.fieldIsReadOnly(name.Text(), n, whole) {
			required = append(required, tree.NewString(name.Text()))
			out.Set("required", tree.NewArray(required...))
		}
	}
	for _, key := range []string{"additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"} {
		if value := n.Get(key); value.Kind() == tree.Bool {
			out.Set(key, value)
		} else if value.Kind() == tree.Object {
			out.Set(key, s.translate(value, asValue, nil))
		}
	}
	if out.Get("not").Kind() == tree.Object && out.Get("not").Len() == 0 && n.Get("not").Len() > 0 {
		out.Set("not", tree.NewBool(false)) // What could not be read forbids nothing.
	}
	for _, key := range []string{"patternProperties", "dependentSchemas"} {
		each := tree.NewObject()
		for name, value := range n.Get(key).Members() {
			out.Set(key, each.Set(name, s.translate(value, asValue, nil)))
		}
	}
	var prefix []*tree.Node
	for _, value := range n.Get("prefixItems").List() {
		prefix = append(prefix, s.translate(value, asValue, nil))
		out.Set("prefixItems", tree.NewArray(prefix...))
	}
}

// discriminated also finds a discriminator on the parent that a union's forms inherit from.
func (s *schemas) discriminated(union *tree.Node) bool {
	for _, form := range union.Get("oneOf").List() {
		for n := range s.merged(form, "allOf") {
			if n.Get("discriminator") != nil && n.Get("oneOf") == nil {
				return true
			}
		}
	}
	return union.Get("discriminator") != nil
}

// withoutLoop mends inheritance as generators write it: a parent is one of its
// children, each of which is all of the parent. To check that would never end.
func (s *schemas) withoutLoop(branch, child *tree.Node) *tree.Node {
	parent, _ := s.Target(branch)
	if child.Get("allOf") == nil || parent.Get("allOf") != nil {
		return branch
	}
	for _, key := range unions {
		for _, sibling := range parent.Get(key).List() {
			if to, _ := s.Target(sibling); to == child {
				return parent.Without(unions...)
			}
		}
	}
	return branch
}

func ofKind(n *tree.Node, kind tree.Kind) *tree.Node {
	if n.Kind() != kind {
		return nil
	}
	return n
}

// constraint returns the value of a keyword that holds no schema, or nil for any other, and for a wrong value.
func constraint(key string, value *tree.Node) *tree.Node {
	switch key {
	case "title", "description", "format", "pattern":
		return ofKind(value, tree.String)
	case "default", "const":
		return value
	case "uniqueItems":
		return ofKind(value, tree.Bool)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return ofKind(value, tree.Number)
	case "enum":
		if value.Len() > 0 {
			return ofKind(value, tree.Array)
		}
	case "multipleOf":
		if n, err := strconv.ParseFloat(value.Text(), 64); err == nil && n > 0 {
			return ofKind(value, tree.Number)
		}
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		if _, err := strconv.ParseUint(value.Text(), 10, 31); err == nil {
			return ofKind(value, tree.Number)
		}
	}
	return nil
}

func typesOf(n *tree.Node) (types []*tree.Node) {
	for _, name := range jsonTypes {
		if slices.ContainsFunc(n.Get("type").List(), func(t *tree.Node) bool {
			return strings.EqualFold(t.Text(), name) || name == "null" && t.Kind() == tree.Null // YAML's bare null
		}) {
			types = append(types, tree.NewString(name))
		}
	}
	return types
}

func typed(name string) *tree.Node { return tree.NewObject().Set("type", tree.NewString(name)) }

func orNull(schema *tree.Node) *tree.Node {
	annotations := []string{"title", "description", "default"}
	out := tree.NewObject()
	for _, key := range annotations {
		out.Set(key, schema.Get(key))
	}
	return out.Set("anyOf", tree.NewArray(schema.Without(annotations...), typed("null")))
}

// maxMerged bounds the search through one schema's references and branches.
const maxMerged = 500

// merged yields n, and each schema that it takes in by $ref or by one of the keys.
func (s *schemas) merged(n *tree.Node, keys ...string) iter.Seq[*tree.Node] {
	return func(yield func(*tree.Node) bool) {
		for queue, i := []*tree.Node{n}, 0; i < min(len(queue), maxMerged) && yield(queue[i]); i++ {
			if to, _ := s.Target(queue[i]); to != nil && !slices.Contains(queue, to) {
				queue = append(queue, to)
			}
			for _, key := range keys {
				queue = append(queue, queue[i].Get(key).List()...)
			}
		}
	}
}

func (s *schemas) readOnly(property *tree.Node) bool {
	for n := range s.merged(property, "allOf") {
		if flag := n.Get("readOnly"); flag != nil {
			return flag.True()
		}
	}
	return false
}

func (s *schemas) fieldIsReadOnly(name string, owners ...*tree.Node) bool {
	for _, owner := range slices.Compact(owners) {
		for n := range s.merged(owner, "allOf") {
			if property := n.Get("properties").Get(name); property != nil && s.readOnly(property) {
				return true
			}
		}
	}
	return false
}

func isBinary(n *tree.Node) bool {
	mediaType := n.Get("contentMediaType").Text()
	return n.Get("type").Text() == "file" || n.Get("format").Text() == "binary" && n.Get("type").Text() != "array" ||
		mediaType != "" && !isJSON(mediaType) && n.Get("contentEncoding") == nil
}

// fileFields returns the properties of a multipart body that may be files.
func (s *schemas) fileFields(body *tree.Node) (names []string) {
	for form := range s.merged(body, combiners...) {
		for name, property := range form.Get("properties").Members() {
			if slices.ContainsFunc(slices.Collect(s.merged(property, "allOf", "anyOf", "oneOf", "items")), isBinary) {
				names = append(names, name)
			}
		}
	}
	return names
}
