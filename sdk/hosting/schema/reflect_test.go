package schema

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type base struct {
	ID     int    `json:"id"`
	Hidden string `json:"name"`
}

type Extra struct {
	Tags []string `json:"tags"`
}

type leaf struct {
	List  []int          `json:"list"`
	Count *uint8         `json:"count"`
	Index map[string]int `json:"index"`
}

// awkward has what Go encodes as null, or lays out otherwise than it reads.
type awkward struct {
	base
	*Extra
	Name     bool                `json:"name"`
	Bytes    []byte              `json:"bytes"`
	Blobs    [][]byte            `json:"blobs"`
	Grid     [][]float32         `json:"grid"`
	Pair     [2]int              `json:"pair"`
	Leaf     leaf                `json:"leaf"`
	Maybe    *leaf               `json:"maybe"`
	Leaves   []*leaf             `json:"leaves"`
	ByName   map[string]*leaf    `json:"by_name"`
	ByNumber map[int8][]string   `json:"by_number"`
	Nested   []map[string][]byte `json:"nested"`
	Twice    **string            `json:"twice"`
	Omitted  []string            `json:"omitted,omitempty"`
	Untagged string
	Skipped  int `json:"-"`
}

func mustFor[T any](t testing.TB, dir Direction) *Schema {
	t.Helper()
	s, err := For(reflect.TypeFor[T](), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestResultsMatchTheirSchema(t *testing.T) {
	s := mustFor[awkward](t, Out)
	if _, err := Parse(s.JSON()); err != nil {
		t.Fatalf("the schema is not portable: %v", err)
	}
	oracle := compile(t, s)
	check := func(t rapid.TB, value awkward) {
		text, err := json.Marshal(&value)
		if err != nil {
			t.Fatal(err)
		}
		if text = s.Normalize(text); !accepts(oracle, text) {
			t.Fatalf("%s does not match: %v", text, s.Validate(text))
		}
	}
	check(t, awkward{})
	check(t, awkward{Extra: &Extra{}, Blobs: [][]byte{nil}, Grid: [][]float32{nil}, Leaves: []*leaf{nil, {}}, ByName: map[string]*leaf{"a": nil}})
	values := rapid.Make[awkward]()
	rapid.Check(t, func(t *rapid.T) { check(t, values.Draw(t, "value")) })
}

func TestMend(t *testing.T) {
	type retry struct {
		Max int `json:"max" default:"3"`
	}
	type in struct {
		Limit int      `json:"limit" default:"10"`
		Retry retry    `json:"retry,omitzero"`
		Maybe *retry   `json:"maybe"`
		Each  []retry  `json:"each,omitempty"`
		Blobs [][]byte `json:"blobs,omitempty"`
	}
	for text, want := range map[string]string{
		`{}`:                             `{"limit":10,"retry":{"max":3}}`,
		`{"limit":0,"maybe":{}}`:         `{"limit":0,"maybe":{"max":3},"retry":{"max":3}}`,
		`{"limit":2.0,"each":[{}]}`:      `{"limit":2,"each":[{"max":3}],"retry":{"max":3}}`,
		`{"limit":1e2,"blobs":[null]}`:   `{"limit":100,"blobs":[""],"retry":{"max":3}}`,
		`{"limit":9007199254740993}`:     `{"limit":9007199254740993,"retry":{"max":3}}`,
		` { "retry" : { "max" : 1 } }  `: `{"retry":{"max":1},"limit":10}`,
	} {
		if got := mustFor[in](t, In).Normalize([]byte(text)); string(got) != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestSchemaFollowsTypesAndTags(t *testing.T) {
	type in struct {
		base
		Name  string         `json:"name" doc:"Who." min:"1" max:"9" pattern:"^\\w+$"`
		Sort  string         `json:"sort" enum:"new, old" default:"new"`
		Sizes []uint         `json:"sizes,omitempty" enum:"1,2" max:"3"`
		When  *time.Time     `json:"when"`
		Addr  netip.Addr     `json:"addr,omitzero"`
		Any   map[string]any `json:"any,omitempty"`
	}
	want := `{"type":"object","properties":{"id":{"type":"integer"},` +
		`"name":{"type":"string","description":"Who.","pattern":"^\\w+$","minLength":1,"maxLength":9},` +
		`"sort":{"type":"string","enum":["new","old"],"default":"new"},` +
		`"sizes":{"type":"array","items":{"type":"integer","enum":[1,2],"minimum":0},"maxItems":3},` +
		`"when":{"type":"string","format":"date-time"},"addr":{"type":"string"},"any":{"type":"object"}},` +
		`"required":["id","name"],"additionalProperties":false}`
	if got := mustFor[in](t, In).JSON(); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := string(mustFor[in](t, Out).JSON()); strings.Contains(got, "additionalProperties") || strings.Contains(got, "default") {
		t.Errorf("a result's schema is closed, or has a default: %s", got)
	}
	if got := string(mustFor[struct{}](t, In).JSON()); got != `{"type":"object","properties":{},"additionalProperties":false}` {
		t.Errorf("no arguments gave %s", got)
	}
}

type tree struct{ Children []tree }

func TestTypesWithNoSchemaAreRefusedByField(t *testing.T) {
	holder := func(field any, tag reflect.StructTag) reflect.Type {
		return reflect.StructOf([]reflect.StructField{{Name: "Culprit", Type: reflect.TypeOf(field).Elem(), Tag: tag}})
	}
	for _, c := range []struct {
		t    reflect.Type
		dir  Direction
		want string
	}{
		{holder(new(any), ""), Out, "Culprit: interface {} has no schema; use a string"},
		{holder(new([]chan int), ""), Out, "Culprit[]: chan int has no schema"},
		{holder(new(tree), ""), Out, "Culprit.Children[]: schema.tree contains itself"},
		{holder(new(time.Duration), ""), In, "Culprit: time.Duration would travel as nanoseconds; use sdk.Duration"},
		{holder(new(json.RawMessage), ""), Out, "has its own JSON form"},
		{holder(new(map[bool]int), ""), In, "Culprit: map[bool]int cannot be an object; use string keys"},
		{holder(new(map[string]big.Float), ""), Out, "Culprit[]: inside a map"},
		{holder(new(struct{ *base }), ""), In, "Culprit.ID: encoding/json cannot fill an embedded pointer"},
		{holder(new(int), `json:",string"`), In, `Culprit: the json option "string"`},
		{holder(new(time.Time), `format:"date"`), In, "Culprit: a time.Time always travels as a date-time"},
		{holder(new(int), `enum:"one"`), In, `Culprit: the enum value "one" must be an integer`},
		{holder(new(int), `min:"1" default:"0"`), In, "Culprit: the default must be at least 1"},
		{holder(new(int), `min:"2" max:"1"`), In, "Culprit: no value fits"},
		{holder(new(bool), `max:"1"`), In, "Culprit: the max tag applies to"},
		{holder(new(string), `pattern:"("`), In, "Culprit: the pattern tag"},
		{reflect.TypeFor[[]int](), Out, "[]int is not a struct"},
		{reflect.TypeFor[map[string]int](), In, "is not a struct"},
	} {
		if _, err := For(c.t, c.dir, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want %q", c.t, err, c.want)
		}
	}
}
