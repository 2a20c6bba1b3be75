package schema

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestUnion(t *testing.T) {
	object := func(properties, required string) string {
		return `{"type":"object","properties":{` + properties + `},"required":[` + required + `]}`
	}
	const a, b = `"a":{"type":"string"}`, `"b":{"type":"integer"}`
	list := func(item string) string { return `"l":{"type":"array","items":` + item + `}` }
	for _, c := range []struct{ why, first, second, want string }{
		{"optional fields add up", object(a, `"a"`), object(b+","+a, `"a"`), object(a+","+b, `"a"`)},
		{"inside lists too", object(list(object(a, `"a"`)), `"l"`), object(list(object(a+","+b, `"a"`)), `"l"`), object(list(object(a+","+b, `"a"`)), `"l"`)},
		{
			"words, defaults and an enum's order may differ",
			object(`"a":{"type":"string","description":"Old.","enum":["x","y"]}`, `"a"`),
			object(`"a":{"type":"string","description":"New.","enum":["y","x"],"default":"x"}`, `"a"`),
			object(`"a":{"type":"string","description":"Old.","enum":["x","y"]}`, `"a"`),
		},
		{"a type may not", object(a, ""), object(`"a":{"type":"integer"}`, ""), `field a: it is {"type":"integer"} here and {"type":"string"} there`},
		{"nor a bound", object(a, ""), object(`"a":{"type":"string","maxLength":2}`, ""), `field a: it is {"type":"string","maxLength":2} here and {"type":"string"} there`},
		{"nor what is required", object(list(object(a, "")), ""), object(list(object(a+","+b, `"b"`)), ""), "field l[].b: it is required in only one of them"},
	} {
		merged, err := Union(mustParse(t, c.first), mustParse(t, c.second))
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = string(merged.JSON())
		}
		if got != c.want {
			t.Errorf("%s: got\n%s, want\n%s", c.why, got, c.want)
		}
	}
}

// older returns s without some of its optional fields.
func older(t *rapid.T, s *Schema) *Schema {
	old := *s
	old.Properties = nil
	for _, p := range s.Properties {
		if s.Requires(p.Name) || rapid.Bool().Draw(t, "kept") {
			old.Properties = append(old.Properties, Property{p.Name, older(t, p.Schema)})
		}
	}
	if s.Items != nil {
		old.Items = older(t, s.Items)
	}
	return &old
}

func TestAnOlderContractAgreesWithANewerOne(t *testing.T) {
	paths := func(s *Schema) (all []string) {
		s.Walk(func(path string, _ *Schema) { all = append(all, path) })
		slices.Sort(all)
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		newer := drawSchema(t, 3)
		old := older(t, newer)
		before := old.JSON()
		for _, pair := range [][2]*Schema{{old, newer}, {newer, old}} {
			merged, err := Union(pair[0], pair[1])
			if err != nil || !slices.Equal(paths(merged), paths(newer)) {
				t.Fatalf("%s and %s gave %v, %v", pair[0].JSON(), pair[1].JSON(), merged, err)
			}
		}
		if !bytes.Equal(old.JSON(), before) {
			t.Fatal("Union changed its argument")
		}
	})
}
