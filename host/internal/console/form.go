package console

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// control is how a field is filled in.
type control string

const (
	textBox   control = "text"
	numberBox control = "number"
	dropDown  control = "select"
	lineList  control = "lines" // one item on each line
	jsonBox   control = "json"
	// moreBox is an object of further arguments, for what no field can say: a
	// name that the schema leaves open, empty text, or several lines.
	moreBox control = "more"
)

// field is one argument in a form. An empty field is left out of the call, and
// the host, not the form, judges the others.
type field struct {
	*schema.Schema
	Name string
	// ID keeps an argument apart from the form's own fields.
	ID          string
	Control     control
	Needed      bool
	Options     []string
	Placeholder string
	Value       string
	// Null sends null in place of Value, which only a Nullable field offers.
	Nullable, Null bool
}

// Shape is the schema of what is typed as JSON, unless that says no more than its type.
func (f field) Shape() string {
	if f.Control != jsonBox || f.Properties == nil && f.AnyOf == nil && f.Items == nil && f.Additional.Values == nil {
		return ""
	}
	shape := *f.Schema
	shape.Description = ""
	text := jsontext.Value(shape.JSON())
	_ = text.Format(jsontext.WithIndent("  ")) // It is valid.
	return string(text)
}

// fields makes a form from a schema, and asks value for what each field holds.
func fields(input *schema.Schema, value func(*field) string) []field {
	all := make([]field, len(input.Properties))
	for i, p := range input.Properties {
		f, s := &all[i], p.Schema
		*f = field{Schema: s, Name: p.Name, ID: "arg-" + p.Name, Control: textBox, Needed: input.Requires(p.Name)}
		switch {
		case s.Enum != nil:
			f.Control = dropDown
			for _, option := range s.Enum {
				f.Options = append(f.Options, plain(option))
			}
		case s.Type == schema.Boolean:
			f.Control, f.Options = dropDown, []string{"true", "false"}
		case s.Type == schema.Integer, s.Type == schema.Number:
			f.Control = numberBox
		case s.Type == schema.Array && s.Items != nil && s.Items.Type != "" && s.Items.Type != schema.Object && s.Items.Type != schema.Array:
			f.Control = lineList
		case s.Type != schema.String:
			f.Control = jsonBox
		}
		f.Placeholder, f.Value = f.text(s.Default), value(f)
	}
	more := field{ID: "more", Control: moreBox}
	more.Value = value(&more)
	return append(all, more)
}

// problem says why a form cannot be made into arguments at all, or is empty.
func problem(form []field) string {
	if more := jsontext.Value(strings.TrimSpace(named(form, "").Value)); len(more) > 0 && (more.Kind() != '{' || !json.Valid(more)) {
		return `More arguments must be one JSON object, such as {"note": ""}. No call was made.`
	}
	return ""
}

// named returns a field that the form must have.
func named(form []field, name string) *field {
	return &form[slices.IndexFunc(form, func(f field) bool { return f.Name == name })]
}

// with returns a copy of a form, with another value in one field.
func with(form []field, name, value string) []field {
	form = slices.Clone(form)
	named(form, name).Value = value
	return form
}

// plain returns a JSON string's content, and any other value as it is.
func plain(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// text returns a value as someone would type it in this field.
func (f *field) text(value json.RawMessage) string {
	var items []json.RawMessage
	if f.Control != lineList || json.Unmarshal(value, &items) != nil {
		return plain(value)
	}
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = plain(item)
	}
	return strings.Join(lines, "\n")
}

// arguments returns what a form holds as a JSON object, in the form's order. The form must have no problem.
func arguments(form []field) []byte {
	var members []string
	for _, f := range form {
		switch {
		case f.Null:
			members = append(members, encode(f.Name, "")+":null")
			continue
		case strings.TrimSpace(f.Value) == "":
			continue
		case f.Control == moreBox:
			if more := encode(json.RawMessage(strings.TrimSpace(f.Value)), ""); more != "{}" {
				members = append(members, more[1:len(more)-1])
			}
			continue
		}
		value := literal(f.Schema, f.Value)
		if f.Control == lineList {
			var items []string
			for line := range strings.Lines(f.Value) {
				if line = strings.TrimSpace(line); line != "" {
					items = append(items, literal(f.Items, line))
				}
			}
			value = "[" + strings.Join(items, ",") + "]"
		}
		members = append(members, encode(f.Name, "")+":"+value)
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

// literal is compact, and leaves < and & for people to read.
func literal(s *schema.Schema, text string) string {
	value := s.Literal(text)
	if value[0] == '"' {
		return encode(plain(value), "")
	}
	return encode(value, "")
}
