package foreign

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

const (
	null = "null"
	// maxMerged bounds the schemas that make up one shape, and maxForms its alternatives.
	maxMerged = 256
	maxForms  = 48
)

// shape is all that several schemas say of one value, with their references and
// allOf merged in. What lies inside the value is not merged until it is shown.
type shape struct {
	// node has the plain keywords, each from the first schema that gives it.
	node
	types      []string // nil is any
	properties []field
	// additional and items are nil if nothing is said of them.
	additional, items []place
	closed, patterned bool
	// unions are lists of which the value must match one.
	unions [][]place
	// merged lists the nodes that make it up, and cyclic says that one of them also surrounds it.
	merged []*node
	cyclic bool
}

type field struct {
	name   string
	places []place
}

func (s *shape) property(name string) []place {
	if i := slices.IndexFunc(s.properties, func(f field) bool { return f.name == name }); i >= 0 {
		return s.properties[i].places
	}
	return nil
}

// flatten merges places, which lie inside the nodes around.
func (l *Library) flatten(places []place, around []*node) *shape {
	s := new(shape)
	for _, p := range places {
		l.merge(s, p, around)
	}
	return s
}

func (l *Library) merge(s *shape, p place, around []*node) {
	if p.node == nil || slices.Contains(s.merged, p.node) || len(s.merged) >= maxMerged {
		return
	}
	s.merged, s.cyclic = append(s.merged, p.node), s.cyclic || p.Ref == "" && slices.Contains(around, p.node)
	s.take(p)
	if p.Ref != "" {
		l.merge(s, l.follow(p.Ref, p.in), around)
	}
	for _, part := range p.AllOf {
		l.merge(s, place{part, p.in}, around)
	}
	for _, union := range [][]*node{p.AnyOf, p.OneOf} {
		var places []place
		for _, branch := range union {
			places = append(places, place{branch, p.in})
		}
		if places != nil {
			s.unions = append(s.unions, places)
		}
	}
}

// take adds one node's own keywords.
func (s *shape) take(p place) {
	s.Title, s.Description = cmp.Or(s.Title, p.Title), cmp.Or(s.Description, p.Description)
	s.Format, s.Pattern = cmp.Or(s.Format, p.Format), cmp.Or(s.Pattern, p.Pattern)
	s.MinLength, s.MaxLength = cmp.Or(s.MinLength, p.MinLength), cmp.Or(s.MaxLength, p.MaxLength)
	s.MinItems, s.MaxItems = cmp.Or(s.MinItems, p.MinItems), cmp.Or(s.MaxItems, p.MaxItems)
	s.Minimum, s.Maximum, s.Above, s.Below = first(s.Minimum, p.Minimum), first(s.Maximum, p.Maximum), first(s.Above, p.Above), first(s.Below, p.Below)
	s.Default, s.matchesNever = first(s.Default, p.Default), s.matchesNever || p.matchesNever
	s.Required = append(slices.Clip(s.Required), p.Required...)
	if p.Const != nil {
		s.Enum = []jsontext.Value{p.Const}
	} else if p.Enum != nil && (s.Enum == nil || len(p.Enum) < len(s.Enum)) {
		s.Enum = p.Enum
	}
	if types := p.typeNames(); types != nil {
		s.narrow(types)
	}
	for _, m := range p.Properties {
		i := slices.IndexFunc(s.properties, func(f field) bool { return f.name == m.name })
		if i < 0 {
			i, s.properties = len(s.properties), append(s.properties, field{name: m.name})
		}
		s.properties[i].places = append(slices.Clip(s.properties[i].places), place{m.node, p.in})
	}
	if s.patterned = s.patterned || p.Patterned != nil; p.Additional != nil && p.Additional.matchesNever {
		s.closed = true
	} else if p.Additional != nil {
		s.additional = append(slices.Clip(s.additional), place{p.Additional, p.in})
	}
	if items := cmp.Or(p.PrefixItems, p.Items); items != nil {
		s.items = append(slices.Clip(s.items), place{items, p.in})
	}
}

func first(a, b jsontext.Value) jsontext.Value {
	if a != nil {
		return a
	}
	return b
}

// narrow leaves the types that are also among the given ones.
func (s *shape) narrow(types []string) {
	if s.types == nil {
		s.types = types
		return
	}
	both := []string{}
	for _, name := range s.types {
		switch {
		case slices.Contains(types, name):
			both = append(both, name)
		case name == schema.Number && slices.Contains(types, schema.Integer), name == schema.Integer && slices.Contains(types, schema.Number):
			both = append(both, schema.Integer)
		}
	}
	s.types = both
}

// forms returns the shapes, free of unions, of which a value must have one.
func (l *Library) forms(s *shape, around []*node) (forms []*shape) {
	for open, steps := []*shape{s}, 0; len(open) > 0 && len(forms) < maxForms && steps < 8*maxForms; steps++ {
		s, open = open[0], open[1:]
		if len(s.unions) == 0 {
			if !s.matchesNever {
				forms = append(forms, s)
			}
			continue
		}
		var branches []*shape
		for _, p := range s.unions[0][:min(len(s.unions[0]), maxForms)] {
			branch := *s
			branch.Title, branch.Description = "", "" // Those of the whole are shown once.
			branch.unions, branch.properties, branch.merged = slices.Clone(s.unions[1:]), slices.Clone(s.properties), slices.Clone(s.merged)
			l.merge(&branch, p, around)
			branches = append(branches, &branch)
		}
		open = append(branches, open...)
	}
	return forms
}

// kinds returns the types that a form allows, or that its keywords suggest. Nil is any.
func (s *shape) kinds() (kinds []string) {
	switch {
	case s.types != nil:
		return s.types
	case s.Enum != nil:
		for _, value := range s.Enum {
			if kind := kindOf(value); !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	case s.properties != nil || s.additional != nil || s.Required != nil:
		kinds = []string{schema.Object}
	case s.items != nil:
		kinds = []string{schema.Array}
	case s.Pattern != "" || s.Format != "" || s.MinLength != nil || s.MaxLength != nil:
		kinds = []string{schema.String}
	case s.Minimum != nil || s.Maximum != nil:
		kinds = []string{schema.Number}
	}
	return kinds
}

func kindOf(value jsontext.Value) string {
	return map[jsontext.Kind]string{'"': schema.String, '0': schema.Number, 't': schema.Boolean, 'f': schema.Boolean, '{': schema.Object, '[': schema.Array, 'n': null}[value.Kind()]
}

func (l *Library) allowsNull(places []place) bool {
	return slices.ContainsFunc(l.forms(l.flatten(places, nil), nil), func(s *shape) bool { return slices.Contains(s.kinds(), null) })
}

// asObject gives one object in place of a union of them, which no client takes
// at the root. It has every form's properties, and requires what they all do.
func (l *Library) asObject(s *shape) *shape {
	all := *s
	all.types, all.unions, all.Enum, all.properties = []string{schema.Object}, nil, nil, slices.Clone(s.properties)
	for i, form := range l.forms(s, nil) {
		if i == 0 {
			all.Required = form.Required
		}
		all.Required = slices.DeleteFunc(slices.Clone(all.Required), func(name string) bool { return !slices.Contains(form.Required, name) })
		for _, f := range form.properties {
			switch i := slices.IndexFunc(all.properties, func(other field) bool { return other.name == f.name }); {
			case i < 0:
				all.properties = append(all.properties, f)
			case s.property(f.name) == nil:
				earlier := all.properties[i].places[0]
				all.properties[i].places = []place{{&node{AnyOf: []*node{earlier.node, f.places[0].node}}, earlier.in}}
			}
		}
	}
	return &all
}
