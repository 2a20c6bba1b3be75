package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

const maxDepth = 256

// Parse reads text as JSON if file is named so, and otherwise as YAML. Of a
// repeated key the last value counts, and each repeat is reported. Text that
// nests deeper than 256, or whose aliases make it more than 20 times as large
// (and over 1 MiB), is refused.
func Parse(file, text string) (root *Node, repeats []Error, err error) {
	p := parser{file: file, text: text, line: 1, budget: max(1<<20, 20*len(text))}
	if strings.EqualFold(path.Ext(file), ".json") {
		root, err = p.parseJSON()
	} else {
		root, err = p.parseYAML()
	}
	return root, p.repeats, err
}

type parser struct {
	file, text string
	repeats    []Error

	line, counted int // JSON: the line at an offset

	budget  int // YAML: bytes left, counting an alias as all that it stands for
	deepest int
	anchors map[*yaml.Node]anchor
}

type anchor struct {
	node         *Node
	size, height int
}

func (p *parser) fail(line int, message string) error {
	return &Error{File: p.file, Line: line, Message: message}
}

func (p *parser) set(object *Node, key string, line int, value *Node) {
	if object.Get(key) != nil {
		p.repeats = append(p.repeats, Error{p.file, line, fmt.Sprintf("the key %q is written twice", key)})
	}
	object.Set(key, value)
}

var tooDeep = fmt.Sprintf("nested deeper than %d levels", maxDepth)

func (p *parser) parseJSON() (*Node, error) {
	dec := jsontext.NewDecoder(strings.NewReader(p.text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	root, err := p.jsonValue(dec)
	if err == nil {
		if _, err = dec.ReadToken(); err == nil {
			return nil, p.fail(p.lineAt(dec.InputOffset()), "not valid JSON: more follows the document")
		} else if errors.Is(err, io.EOF) {
			return root, nil
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, p.fail(p.lineAt(syntax.ByteOffset), "not valid JSON: "+syntax.Err.Error())
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return nil, err
}

func (p *parser) lineAt(offset int64) int {
	end := max(p.counted, min(int(offset), len(p.text)))
	p.line += strings.Count(p.text[p.counted:end], "\n")
	p.counted = end
	return p.line
}

func (p *parser) jsonValue(dec *jsontext.Decoder) (*Node, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &Node{File: p.file, Line: p.lineAt(dec.InputOffset())}
	switch token.Kind() {
	case 'n':
		return n, nil
	case 't', 'f':
		n.kind, n.text = Bool, token.String()
		return n, nil
	case '0':
		n.kind, n.text = Number, token.String()
		return n, nil
	case '"':
		n.kind, n.text = String, token.String()
		return n, nil
	case '[':
		n.kind = Array
	default:
		n.kind = Object
	}
	if dec.StackDepth() > maxDepth {
		return nil, p.fail(n.Line, tooDeep)
	}
	for dec.PeekKind() != ']' && dec.PeekKind() != '}' {
		item, err := p.jsonValue(dec)
		if err != nil {
			return nil, err
		}
		if n.kind == Array {
			n.items = append(n.items, item)
			continue
		}
		value, err := p.jsonValue(dec)
		if err != nil {
			return nil, err
		}
		p.set(n, item.text, item.Line, value)
	}
	_, err = dec.ReadToken()
	return n, err
}

var yamlHints = strings.NewReplacer(
	"found character that cannot start any token", "a tab indents the line, or a value begins with `, @ or % and needs quotes",
	"mapping values are not allowed in this context", `a value holds ": " and needs quotes, or a key above lacks a plain space after its colon`,
)

func (p *parser) parseYAML() (*Node, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(p.text), &doc); err != nil {
		return nil, fmt.Errorf("not valid YAML: %s", yamlHints.Replace(strings.TrimPrefix(err.Error(), "yaml: ")))
	}
	if len(doc.Content) == 0 {
		return nil, nil
	}
	p.anchors = map[*yaml.Node]anchor{}
	return p.yamlValue(doc.Content[0], 1)
}

func (p *parser) yamlValue(y *yaml.Node, depth int) (*Node, error) {
	a := anchor{size: len(y.Value) + 2}
	if y.Kind == yaml.AliasNode {
		if a = p.anchors[y.Alias]; a.node == nil {
			return nil, p.fail(y.Line, fmt.Sprintf("the alias *%s is inside its own anchor; use $ref for a recursive schema", y.Value))
		}
	}
	budget, deepest := p.budget, p.deepest
	p.budget, p.deepest = p.budget-a.size, depth+a.height
	if p.budget < 0 {
		return nil, p.fail(y.Line, "aliases make the file more than 20 times as large; use $ref instead")
	}
	if p.deepest > maxDepth {
		return nil, p.fail(y.Line, tooDeep)
	}
	n := a.node
	if n == nil {
		n = &Node{File: p.file, Line: y.Line}
		if err := p.fill(n, y, depth); err != nil {
			return nil, err
		}
	}
	if y.Anchor != "" {
		p.anchors[y] = anchor{n, budget - p.budget, p.deepest - depth}
	}
	p.deepest = max(p.deepest, deepest)
	return n, nil
}

func (p *parser) fill(n *Node, y *yaml.Node, depth int) error {
	if y.Kind == yaml.ScalarNode {
		n.kind, n.text = scalar(y)
		return nil
	}
	children := make([]*Node, len(y.Content))
	for i, child := range y.Content {
		var err error
		if children[i], err = p.yamlValue(child, depth+1); err != nil {
			return err
		}
	}
	if y.Kind == yaml.SequenceNode {
		n.kind, n.items = Array, children
		return nil
	}
	n.kind = Object
	var merged []*Node
	for i := 0; i < len(children); i += 2 {
		switch key := y.Content[i]; {
		case key.ShortTag() == "!!merge":
			merged = append(merged, children[i+1].List()...)
		case key.Kind == yaml.ScalarNode: // As written, so that 200 is "200".
			p.set(n, key.Value, key.Line, children[i+1])
		default:
			p.set(n, children[i].text, key.Line, children[i+1])
		}
	}
	for _, from := range merged {
		for key, value := range from.Members() {
			if n.Get(key) == nil {
				n.Set(key, value)
			}
		}
	}
	return nil
}

// scalar keeps as text what JSON has no type for, such as dates and .inf.
func scalar(y *yaml.Node) (Kind, string) {
	switch y.ShortTag() {
	case "!!null":
		return Null, ""
	case "!!bool":
		if text := strings.ToLower(y.Value); text == "true" || text == "false" {
			return Bool, text
		}
	case "!!int", "!!float":
		if raw := jsontext.Value(y.Value); raw.Kind() == '0' && raw.IsValid() {
			return Number, y.Value
		}
		// 010 is ten in the YAML that OpenAPI uses and eight to the library, and
		// is mostly a postcode or a file name that should have been quoted.
		padded := strings.HasPrefix(y.Value, "0") && strings.Trim(y.Value, "0123456789") == ""
		var number float64
		if !padded && y.Decode(&number) == nil {
			if text, err := json.Marshal(number); err == nil {
				return Number, string(text)
			}
		}
	}
	return String, y.Value
}
