package openapi

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

func selectSchema() *tree.Node {
	return typed("array").Set("items", typed("string")).
		Set("description", tree.NewString(`Keeps only these fields of the reply's body, or of its items, such as ["id","owner.name"].`))
}

// selection has the members to keep. One that is kept whole has the name "".
type selection map[string]selection

var eachItem = strings.NewReplacer("[]", "", "[*]", "", ".*.", ".")

// trim keeps the dotted paths of a JSON value. A path passes through arrays.
func trim(body []byte, paths *tree.Node) []byte {
	if kind := jsontext.Value(body).Kind(); paths.Len() == 0 || kind != '{' && kind != '[' {
		return body
	}
	root := selection{}
	for _, path := range paths.List() {
		plain := eachItem.Replace(strings.TrimSpace(path.Text()))
		root.add(plain)
		if inside, ok := strings.CutPrefix(plain, "body."); ok { // as the path reads from the result
			root.add(inside)
		}
	}
	return root.keep(nil, jsontext.NewDecoder(bytes.NewBuffer(body)))
}

func (s selection) add(path string) {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		if s[step] == nil {
			s[step] = selection{}
		}
		s = s[step]
	}
	s[""] = selection{}
}

// keep appends what s keeps of the next value, which is valid JSON.
func (s selection) keep(to []byte, dec *jsontext.Decoder) []byte {
	kind := dec.PeekKind()
	if s[""] != nil || kind != '{' && kind != '[' {
		value, _ := dec.ReadValue()
		return append(to, value...)
	}
	_, _ = dec.ReadToken()
	to = append(to, byte(kind))
	for next := dec.PeekKind(); next != '}' && next != ']' && next != 0; next = dec.PeekKind() {
		inner := s
		if kind == '{' {
			token, _ := dec.ReadToken()
			name := token.String()
			inner = s.within(name)
			if next = dec.PeekKind(); inner == nil || inner[""] == nil && next != '{' && next != '[' && next != 'n' {
				_ = dec.SkipValue()
				continue
			}
			to, _ = jsontext.AppendQuote(to, name)
			to = append(to, ':')
		}
		to = append(inner.keep(to, dec), ',')
	}
	end, _ := dec.ReadToken()
	return append(bytes.TrimSuffix(to, []byte(",")), byte(end.Kind()))
}

// within also finds a member with dots in its name, such as "@odata.nextLink".
func (s selection) within(name string) selection {
	for step := range strings.SplitSeq(name, ".") {
		if step == "" {
			return nil
		}
		s = s[step]
	}
	return s
}
