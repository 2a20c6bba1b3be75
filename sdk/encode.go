package sdk

import (
	"bytes"
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/internal/effects"
	"github.com/caphost/caphost/sdk/protocol"
)

var errTooLarge = &Error{Kind: KindFailed, Message: effects.TooLarge + effects.AskForLess}

// encode returns a result's JSON. It first refuses one that is sure to be over
// the limit: encoding/json cannot be stopped part-way, and takes several times
// the text's size, which would end the process at the sandbox's cap on memory.
func encode(ctx context.Context, s *schema.Schema, value any) ([]byte, error) {
	v := reflect.ValueOf(value)
	size := layoutOf(v.Type()).minSize(v, protocol.MaxResult, 0)
	if size > protocol.MaxResult {
		return nil, errTooLarge
	}
	if err := awaitRoom(ctx, size); err != nil {
		return nil, err
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return nil, fmt.Errorf("encoding JSON: %w", err)
	}
	text := bytes.TrimSpace(buf.Bytes())
	if bytes.Contains(text, []byte("null")) {
		text = s.Normalize(text)
	}
	return text, nil
}

// layout is what measuring needs to know of a type, worked out once.
type layout struct {
	opaque  bool    // it encodes itself
	raw     bool    // it is json.RawMessage
	base64  bool    // it is a slice of plain bytes
	elem    *layout // of a pointer, slice, array or map
	members []member
}

// member is a field of a struct, or of one that it embeds.
type member struct {
	*layout
	name                string
	index               []int
	omitEmpty, omitZero bool
}

var layouts sync.Map // reflect.Type to *layout

func layoutOf(t reflect.Type) *layout {
	l, ok := layouts.Load(t)
	if !ok {
		l, _ = layouts.LoadOrStore(t, newLayout(t, map[reflect.Type]*layout{}))
	}
	return l.(*layout)
}

func newLayout(t reflect.Type, seen map[reflect.Type]*layout) *layout {
	if l := seen[t]; l != nil {
		return l
	}
	l := &layout{opaque: implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t), raw: t == reflect.TypeFor[json.RawMessage]()}
	seen[t] = l
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		l.elem = newLayout(t.Elem(), seen)
		l.base64 = t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !l.elem.opaque
	case reflect.Struct:
		all := membersOf(t, nil, nil)
		for i, m := range all {
			// As in encoding/json, the shallowest field of a name hides the others.
			hides := func(other member) bool { return other.name == m.name && len(other.index) <= len(m.index) }
			field := t.FieldByIndex(m.index).Type
			mayVanish := m.omitZero && implements[interface{ IsZero() bool }](field)
			if !mayVanish && !slices.ContainsFunc(all[:i], hides) && !slices.ContainsFunc(all[i+1:], hides) {
				m.layout = newLayout(field, seen)
				l.members = append(l.members, m)
			}
		}
	}
	return l
}

func implements[I any](t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[I]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func membersOf(t reflect.Type, index []int, outer []reflect.Type) (members []member) {
	for f := range t.Fields() {
		tag, inner := strings.Split(f.Tag.Get("json"), ","), f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		m := member{name: tag[0], index: slices.Concat(index, f.Index), omitEmpty: slices.Contains(tag[1:], "omitempty"), omitZero: slices.Contains(tag[1:], "omitzero")}
		switch embedded := f.Anonymous && inner.Kind() == reflect.Struct; {
		case f.Tag.Get("json") == "-", !f.IsExported() && !embedded, embedded && slices.Contains(outer, inner):
		case embedded && m.name == "":
			members = append(members, membersOf(inner, m.index, append(outer, t))...)
		default:
			if m.name == "" {
				m.name = f.Name
			}
			members = append(members, m)
		}
	}
	return members
}

// maxMeasuredDepth ends the walk in a cycle, which encoding/json then reports.
const maxMeasuredDepth = 100

// minSize returns a size that v's JSON is sure to reach, and stops counting
// once that is over limit. A null counts as nothing, since Normalize may drop it.
func (l *layout) minSize(v reflect.Value, limit, depth int) (size int) {
	// add counts a part, and what introduces it, and reports whether to go on.
	add := func(part *layout, value reflect.Value, lead int) bool {
		if n := part.minSize(value, limit-size, depth+1); n > 0 {
			size += lead + n
		}
		return size <= limit
	}
	switch kind := v.Kind(); {
	case kind == reflect.String && !l.opaque:
		return v.Len() + 1
	case depth > maxMeasuredDepth:
	case (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
	case l.raw:
		for _, c := range v.Bytes() {
			if c > ' ' { // Encoding removes the white space.
				size++
			}
		}
	case kind == reflect.Pointer:
		add(l.elem, v.Elem(), 0)
	case l.opaque:
		return 1
	case kind == reflect.Interface:
		add(layoutOf(v.Elem().Type()), v.Elem(), 0)
	case l.base64:
		return v.Len() / 3 * 4
	case kind == reflect.Slice, kind == reflect.Array:
		for i := 0; i < v.Len() && add(l.elem, v.Index(i), len(",")); {
			i++
		}
		size++
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		for entries := v.MapRange(); size <= limit && entries.Next(); {
			lead := len(`,"":`)
			if key.Kind() == reflect.String {
				key.SetIterKey(entries)
				lead += key.Len()
			}
			value.SetIterValue(entries)
			add(l.elem, value, lead)
		}
		size++
	case kind == reflect.Struct:
		for i := range l.members {
			m := &l.members[i]
			if field, err := v.FieldByIndexErr(m.index); err == nil && !m.omits(field) && !add(m.layout, field, len(`,"":`)+len(m.name)) {
				break
			}
		}
		size++
	default:
		return 1
	}
	return size
}

// omits reports whether the member may be left out when it holds v.
func (m *member) omits(v reflect.Value) bool {
	switch kind := v.Kind(); {
	case m.omitEmpty && (kind == reflect.Slice || kind == reflect.Map):
		return v.Len() == 0
	case m.omitEmpty, m.omitZero:
		return v.IsZero()
	}
	return false
}
