package foreign

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// node is those keywords of one schema, in any draft, that have a part in how it is shown.
type node struct {
	Ref          string           `json:"$ref"`
	Type         jsontext.Value   `json:"type"`
	Title        string           `json:"title"`
	Description  string           `json:"description"`
	Format       string           `json:"format"`
	Pattern      string           `json:"pattern"`
	Enum         []jsontext.Value `json:"enum"`
	Const        jsontext.Value   `json:"const"`
	Default      jsontext.Value   `json:"default"`
	Minimum      jsontext.Value   `json:"minimum"`
	Maximum      jsontext.Value   `json:"maximum"`
	Above        jsontext.Value   `json:"exclusiveMinimum"`
	Below        jsontext.Value   `json:"exclusiveMaximum"`
	MinLength    *float64         `json:"minLength"`
	MaxLength    *float64         `json:"maxLength"`
	MinItems     *float64         `json:"minItems"`
	MaxItems     *float64         `json:"maxItems"`
	Properties   members          `json:"properties"`
	Patterned    members          `json:"patternProperties"`
	Required     []string         `json:"required"`
	Additional   *node            `json:"additionalProperties"`
	Items        *node            `json:"items"`
	PrefixItems  *node            `json:"prefixItems"`
	AllOf        []*node          `json:"allOf"`
	AnyOf        []*node          `json:"anyOf"`
	OneOf        []*node          `json:"oneOf"`
	matchesNever bool
}

// UnmarshalJSONFrom also reads true, false, and a tuple, as any of its items.
func (n *node) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch kind := dec.PeekKind(); kind {
	case 't', 'f':
		n.matchesNever = kind == 'f'
		return dec.SkipValue()
	case '[':
		return json.UnmarshalDecode(dec, &n.AnyOf)
	}
	type plain node
	return json.UnmarshalDecode(dec, (*plain)(n))
}

// members keeps its author's order.
type members []member

type member struct {
	name string
	*node
}

func (m *members) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != '}' {
		next := member{node: new(node)}
		if err = json.UnmarshalDecode(dec, &next.name); err == nil {
			err = json.UnmarshalDecode(dec, next.node)
		}
		*m = append(*m, next)
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// source is one schema's text, in which its own references are looked up.
type source struct {
	text  []byte
	nodes map[string]*node // by JSON pointer; nil for one that cannot be read
}

// place is a node, and the source that it is in.
type place struct {
	*node
	in *source
}

func (l *Library) root(text []byte) (*shape, error) {
	root := (&source{text, map[string]*node{}}).at("")
	if root.node == nil {
		return nil, errors.New("it is not a JSON Schema")
	}
	return l.flatten([]place{root}, nil), nil
}

// follow returns where a reference leads. The node is nil if that is not known.
func (l *Library) follow(ref string, from *source) place {
	name, pointer, _ := strings.Cut(ref, "#")
	if name != "" {
		if l.sources[name] == nil {
			l.sources[name] = &source{l.shared[strings.TrimPrefix(name, sharedScheme)], map[string]*node{}}
		}
		from = l.sources[name]
	}
	if pointer, err := url.PathUnescape(pointer); err == nil && jsontext.Pointer(pointer).IsValid() {
		return from.at(pointer)
	}
	return place{}
}

func (s *source) at(pointer string) place {
	n, known := s.nodes[pointer]
	if !known {
		text := jsontext.Value(s.text)
		for token := range jsontext.Pointer(pointer).Tokens() {
			text = child(text, token)
		}
		if n = new(node); json.Unmarshal(text, n, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
			n = nil
		}
		s.nodes[pointer] = n
	}
	return place{n, s}
}

func child(text jsontext.Value, token string) jsontext.Value {
	if text.Kind() == '[' {
		var items []jsontext.Value
		if i, err := strconv.Atoi(token); err == nil && json.Unmarshal(text, &items) == nil && 0 <= i && i < len(items) {
			return items[i]
		}
		return nil
	}
	for name, value := range schema.Members(text) {
		if name == token {
			return value
		}
	}
	return nil
}

func (n *node) typeNames() (names []string) {
	if n.Type.Kind() == '"' {
		names = []string{""}
		_ = json.Unmarshal(n.Type, &names[0])
	} else if n.Type != nil {
		_ = json.Unmarshal(n.Type, &names) // What is no list of names says nothing.
	}
	return slices.Clip(names)
}
