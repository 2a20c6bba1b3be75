package foreign

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// maxDepth is how deep objects are shown. Some model APIs refuse more than 10 levels.
const maxDepth = 7

const (
	maxArrays  = 1000
	leastField = len(`"a":{"type":"string"},`)
)

// detail is how much is said of each field. Words give way before fields do: a
// level is used only if it has room for every object down to its depth.
type detail struct{ words, choices, depth int }

var details = []detail{{1200, 250, maxDepth}, {300, 80, 3}, {100, 40, 1}, {0, 20, 1}}

var (
	anyItem = &schema.Schema{AnyOf: []*schema.Schema{{Type: schema.String}, {Type: schema.Number}, {Type: schema.Boolean}, {Type: schema.Object}}}
	// anyValue spells out what {} means, since strict clients want a type.
	anyValue = append(slices.Clip(anyItem.AnyOf), &schema.Schema{Type: schema.Array, Items: anyItem})
)

// drawing shows one schema breadth first, for as long as there is room. An
// object that is not reached stays open, with no properties.
type drawing struct {
	*Library
	detail
	pending []opening
	arrays  int
}

// opening is an object that is shown, but not yet what it holds.
type opening struct {
	shown  *schema.Schema
	shape  *shape
	around []*node
	depth  int
}

// show returns nil if not even the arguments themselves fit in size bytes.
func (l *Library) show(root *shape, size int) (shown *schema.Schema) {
	for _, level := range details {
		d := &drawing{Library: l, detail: level}
		shown = &schema.Schema{Type: schema.Object}
		d.open(opening{shown, root, root.merged, 0})
		// An argument that is not declared is more likely a mistake than meant.
		shown.Additional.Refused = !root.patterned && root.additional == nil && (root.closed || len(root.properties) > 0)
		room, whole := size-len(shown.JSON()), true
		for _, p := range shown.Properties {
			room -= len(`,"description":""`) + len(p.Name) + len("_000000") // It may yet be renamed, or described by its name.
		}
		if room < 0 {
			shown = nil
			continue
		}
		for len(d.pending) > 0 {
			next := d.pending[0]
			d.pending = d.pending[1:]
			before, waiting := *next.shown, len(d.pending)
			if len(next.shape.properties)*leastField <= room {
				d.open(next)
				if cost := len(next.shown.JSON()) - len(before.JSON()); cost <= room {
					room -= cost
					continue
				}
			}
			*next.shown, d.pending = before, d.pending[:waiting]
			if whole = whole && next.depth > level.depth; !whole && level.words > 0 {
				break
			}
		}
		if whole {
			break
		}
	}
	return shown
}

// open shows what an object holds.
func (d *drawing) open(o opening) {
	for _, f := range o.shape.properties {
		if value := d.value(f.places, o.around, o.depth+1); value != nil {
			o.shown.Properties = append(o.shown.Properties, schema.Property{Name: f.name, Schema: value})
		}
	}
	for _, name := range o.shape.Required {
		if o.shown.Property(name) == nil && o.shape.property(name) == nil {
			o.shown.Properties = append(o.shown.Properties, schema.Property{Name: name, Schema: &schema.Schema{AnyOf: anyValue}})
		}
		if o.shown.Property(name) != nil && !o.shown.Requires(name) {
			o.shown.Required = append(o.shown.Required, name)
		}
	}
	if o.shown.Additional.Refused = o.shape.closed && !o.shape.patterned; o.shape.additional != nil && !o.shape.closed {
		if values := d.value(o.shape.additional, o.around, o.depth+1); values != nil && !isAny(values) {
			o.shown.Additional.Values = values
		}
	}
}

func isAny(s *schema.Schema) bool { return slices.Equal(s.AnyOf, anyValue) }

// value shows one value, or returns nil if nothing but null would do.
func (d *drawing) value(places []place, around []*node, depth int) *schema.Schema {
	whole := d.flatten(places, around)
	var forms []*schema.Schema
	var nullable bool
	for _, form := range d.forms(whole, around) {
		kinds := form.kinds()
		if kinds == nil {
			forms = anyValue
			break
		}
		for _, kind := range kinds {
			if nullable = nullable || kind == null; kind == null {
				continue
			}
			shown := d.form(form, kind, around, depth)
			if shown != nil && (kind == schema.Object || kind == schema.Array || !absorbs(forms, shown)) {
				forms = append(forms, shown)
			}
		}
	}
	if forms == nil {
		return nil
	}
	shown := &schema.Schema{AnyOf: forms}
	if len(forms) == 1 {
		shown = forms[0]
	}
	shown.Description = d.describe(whole, shown.Description, nullable)
	if whole.Default != nil && len(whole.Default) < 200 && shown.Type != "" && shown.Type != schema.Object && shown.Type != schema.Array && shown.Validate(whole.Default) == nil {
		shown.Default = json.RawMessage(whole.Default)
	}
	return shown
}

// absorbs reports whether one of forms can stand for a scalar too, and has it do so.
func absorbs(forms []*schema.Schema, scalar *schema.Schema) bool {
	for _, form := range forms {
		if form.Type == scalar.Type && form.Enum != nil && scalar.Enum != nil {
			form.Enum, form.Description = choices(form.Enum, scalar.Enum, form.Type), ""
			return true
		}
		if form.Type == scalar.Type && bytes.Equal(form.JSON(), scalar.JSON()) {
			return true
		}
	}
	return false
}

// describe joins what is said of the whole, of its one form, and of what the schema cannot say.
func (d *drawing) describe(whole *shape, ofForm string, nullable bool) string {
	words := ofForm
	if len(whole.unions) > 0 || ofForm == "" {
		words = cmp.Or(Shorten(cmp.Or(whole.Description, whole.Title), d.words), ofForm)
	}
	if nullable && d.words > 0 {
		words = strings.TrimSpace(words + " (May be null.)")
	}
	return words
}

// form shows a shape as one type, or returns nil if its enum has no value of that type.
func (d *drawing) form(s *shape, kind string, around []*node, depth int) *schema.Schema {
	shown := &schema.Schema{Type: kind, Description: Shorten(cmp.Or(s.Description, s.Title), d.words)}
	inside := slices.Concat(around, s.merged)
	switch kind {
	case schema.Object:
		if !s.cyclic && depth < maxDepth {
			d.pending = append(d.pending, opening{shown, s, inside, depth})
		}
		return shown
	case schema.Array:
		shown.Items, shown.MinItems, shown.MaxItems = anyItem, count(s.MinItems), count(s.MaxItems)
		// Arrays are opened at once, so a union of arrays of such unions has to stop early.
		if !s.cyclic && s.items != nil && depth < maxDepth && d.arrays < maxArrays {
			d.arrays++
			if items := d.value(s.items, inside, depth+1); items != nil && !isAny(items) {
				shown.Items = items
			}
		}
		return shown
	case schema.String:
		shown.MinLength, shown.MaxLength, shown.Pattern = count(s.MinLength), count(s.MaxLength), schema.PortablePattern(s.Pattern)
		if schema.PortableFormat(s.Format) {
			shown.Format = s.Format
		} else if s.Format != "" && d.words > 0 {
			shown.Description = strings.TrimSpace(shown.Description + " (Format: " + Shorten(s.Format, 40) + ".)")
		}
	case schema.Integer, schema.Number:
		shown.Minimum, shown.Maximum = bound(s.Minimum, s.Above, kind, 1), bound(s.Maximum, s.Below, kind, -1)
	case schema.Boolean:
	default:
		return nil
	}
	if s.Enum != nil {
		if shown.Enum = choices(nil, s.Enum, kind); shown.Enum == nil {
			return nil
		}
		if shown.MinLength, shown.MaxLength = nil, nil; len(shown.Enum) > d.choices {
			shown.Enum = nil
		}
	}
	return shown
}

// choices adds the values of one type that an enum lacks.
func choices[V ~[]byte](enum []json.RawMessage, values []V, kind string) []json.RawMessage {
	seen := map[string]bool{}
	for _, value := range enum {
		seen[string(value)] = true
	}
	of := &schema.Schema{Type: kind}
	for _, value := range values {
		if value, err := schema.Canonical(value); err == nil && !seen[string(value)] && of.Validate(value) == nil {
			enum, seen[string(value)] = append(enum, value), true
		}
	}
	return enum
}

func count(n *float64) *int {
	if n == nil || *n < 0 || *n > math.MaxInt32 {
		return nil
	}
	return new(int(*n))
}

// bound returns an inclusive bound. For an exclusive one that is the next value in the direction inwards.
func bound(inclusive, exclusive jsontext.Value, kind string, inwards float64) *schema.Bound {
	if exclusive.Kind() == '0' {
		inclusive = exclusive
	}
	n, err := strconv.ParseFloat(string(inclusive), 64)
	switch {
	case err != nil:
		return nil
	case exclusive.Kind() != '0' && exclusive.Kind() != 't':
		return schema.NewBound(n, string(inclusive))
	case kind == schema.Integer:
		n = inwards * (math.Floor(inwards*n) + 1)
	default:
		n = math.Nextafter(n, inwards*math.MaxFloat64)
	}
	return schema.NewBound(n, "")
}

// Shorten returns text if it has at most limit bytes, and else its beginning.
func Shorten(text string, limit int) string {
	const more = "…"
	switch text = strings.TrimSpace(text); {
	case len(text) <= limit:
		return text
	case limit <= len(more):
		return ""
	}
	text = strings.ToValidUTF8(text[:limit-len(more)], "")
	if end := strings.LastIndex(text, ". "); end > limit/2 {
		return text[:end+1]
	}
	return text + more
}
