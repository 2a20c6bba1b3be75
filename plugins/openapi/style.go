package openapi

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// style is how a value is written as text, by OpenAPI's table of styles.
type style struct {
	name            string
	explode, asJSON bool
}

// styleOf reads a parameter, or the encoding of a form's field.
func styleOf(n *tree.Node, in string) style {
	s := style{name: cmp.Or(n.Get("style").Text(), "form")}
	if n.Get("style") == nil && (in == inPath || in == inHeader) {
		s.name = "simple"
	}
	s.explode = n.Get("explode").True() || n.Get("explode") == nil && (s.name == "form" || s.name == "cookie")
	return s
}

// escape leaves only unreserved characters, so that no value is taken for a delimiter.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func asIs(text string) string { return text }

// text gives JSON for what is nested, which no style but deepObject can write.
func text(value *tree.Node) string {
	if value.Kind() == tree.Array || value.Kind() == tree.Object {
		return string(value.AppendJSON(nil))
	}
	return value.Text()
}

// flat returns a value's escaped pieces, with between joining each member's name to its value.
func (s style) flat(value *tree.Node, between string, esc func(string) string) (pieces []string) {
	switch {
	case s.asJSON:
		return []string{esc(string(value.AppendJSON(nil)))}
	case value.Kind() == tree.Object:
		for name, member := range value.Members() {
			pieces = append(pieces, esc(name)+between+esc(text(member)))
		}
	default:
		for _, item := range value.List() {
			pieces = append(pieces, esc(text(item)))
		}
	}
	return pieces
}

// joined writes a value as one piece of text, for a path or a header.
func (s style) joined(name string, value *tree.Node, esc func(string) string) string {
	between := s.delimiter(esc)
	if s.explode {
		between = "="
	}
	pieces := s.flat(value, between, esc)
	switch {
	case s.name == "label" && s.explode:
		return "." + strings.Join(pieces, ".")
	case s.name == "label":
		return "." + strings.Join(pieces, ",")
	case s.name == "matrix" && s.explode && value.Kind() == tree.Object:
		return ";" + strings.Join(pieces, ";")
	case s.name == "matrix" && s.explode:
		return ";" + esc(name) + "=" + strings.Join(pieces, ";"+esc(name)+"=")
	case s.name == "matrix":
		return ";" + esc(name) + "=" + strings.Join(pieces, ",")
	}
	return strings.Join(pieces, s.delimiter(esc))
}

var delimiters = map[string]string{"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}

func (s style) delimiter(esc func(string) string) string { return cmp.Or(esc(delimiters[s.name]), ",") }

// pair is a name as it was given, and an escaped value.
type pair struct{ name, value string }

// pairs writes a value for a query, a cookie or a form.
func (s style) pairs(name string, value *tree.Node, esc func(string) string) (all []pair) {
	nested := !s.asJSON && (value.Kind() == tree.Array || value.Kind() == tree.Object)
	switch {
	case !nested, !s.explode && s.name != "deepObject", s.name == "deepObject" && value.Kind() == tree.Array && value.Len() == 0:
		return []pair{{name, strings.Join(s.flat(value, s.delimiter(esc), esc), s.delimiter(esc))}}
	case s.name == "deepObject" && value.Kind() == tree.Array: // OpenAPI leaves this open, and it is what Stripe, Rails and PHP read.
		for i, item := range value.List() {
			all = append(all, s.pairs(name+"["+strconv.Itoa(i)+"]", item, esc)...)
		}
	case value.Kind() == tree.Array:
		for _, item := range value.List() {
			all = append(all, pair{name, esc(text(item))})
		}
	default:
		for key, member := range value.Members() {
			if s.name == "deepObject" {
				all = append(all, s.pairs(name+"["+key+"]", member, esc)...)
			} else {
				for _, item := range member.List() {
					all = append(all, pair{key, esc(text(item))})
				}
			}
		}
	}
	return all
}

func join(pairs []pair, with string) string {
	var out strings.Builder
	for i, p := range pairs {
		if i > 0 {
			out.WriteString(with)
		}
		out.WriteString(escape(p.name) + "=" + p.value)
	}
	return out.String()
}
