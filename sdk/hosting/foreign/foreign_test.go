package foreign_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/sdk/hosting/foreign"
)

func read(t rapid.TB, text string, size int) *foreign.Input {
	t.Helper()
	library := foreign.NewLibrary(map[string][]byte{"id": []byte(`{"type":"integer","exclusiveMinimum":0}`)})
	if err := library.Verify([]byte(text)); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	in, err := library.Input([]byte(text), size, "provider")
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return in
}

func TestWhatIsShownAndWhatIsChecked(t *testing.T) {
	for _, tc := range []struct{ schema, shown, good, bad, fault string }{
		{`{"properties":{"a":{"$ref":"shared:id"}}}`, `"a":{"type":"integer","minimum":1}`, `{"a":1}`, `{"a":0}`, `"a" must be above 0`},
		{`{"properties":{"a":{"type":["string","null"]}}}`, `May be null`, `{"a":null}`, `{"a":1}`, `"a" must be`},
		{`{"properties":{"provider":{"type":"string"},"a b":{"type":"integer"}}}`, `"provider_"`, `{"a_b":1,"provider_":""}`, `{"a_b":""}`, `"a_b" must be`},
		{`{"properties":{"姓名":{"type":"string"}}}`, `"arg_50b5b1":{"type":"string","description":"姓名"}`, `{"arg_50b5b1":""}`, `{"姓名":""}`, `not a known field`},
		{`{"properties":{"a":{"$ref":"#"},"n":{"type":"integer"}}}`, `"a":{"type":"object"`, `{"a":{"a":{"n":1}}}`, `{"a":{"a":{"n":""}}}`, `"a.a.n" must be`},
		{`{"oneOf":[{"properties":{"a":{"type":"string"}},"required":["a"]},{"properties":{"b":{"type":"string"}},"required":["b"]}]}`, `"b":{"type":"string"}`, `{"b":""}`, `{}`, `"a" is required`},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"a":{"type":"array","items":[{"type":"string"}]}}}`, `"items":{"type":"string"}`, `{"a":["",1]}`, `{"a":[1]}`, `"a[0]" must be`},
		{`{"properties":{"a":{"type":"string","pattern":"^(?!x)"}}}`, `"a":{"type":"string"}`, `{"a":"x"}`, `{"b":1}`, `"b" is not a known field`},
		{`{"properties":{"a":{"type":"number","maximum":1}}}`, `"maximum":1`, `{"a":1.0}`, `{"a":1e999999}`, `out of range`},
	} {
		in := read(t, tc.schema, 4000)
		if shown := string(in.Shown.JSON()); !strings.Contains(shown, tc.shown) {
			t.Errorf("%s is shown as %s", tc.schema, shown)
		}
		if good, bad := in.Check([]byte(tc.good)), in.Check([]byte(tc.bad)); good != nil || !strings.Contains(fmt.Sprint(bad), tc.fault) {
			t.Errorf("%s finds %v in %s, and %v in %s", tc.schema, good, tc.good, bad, tc.bad)
		}
	}
}

func TestNothingIsFetched(t *testing.T) {
	for _, ref := range []string{"http://127.0.0.1:1/a.json", "file:///a.json", "shared:missing"} {
		if err := foreign.NewLibrary(nil).Verify([]byte(`{"$ref":"` + ref + `"}`)); err == nil || !strings.Contains(err.Error(), "never fetched") {
			t.Errorf("%s: %v", ref, err)
		}
	}
}

func anySchema(depth int) *rapid.Generator[any] {
	type object = map[string]any
	leaf := rapid.SampledFrom([]any{
		true, false, object{}, object{"$ref": "#"}, object{"$ref": "#/$defs/d"}, object{"type": []string{"null", "string"}}, object{"const": 1},
		object{"enum": []any{"a", 2, nil}}, object{"type": "string", "format": "odd", "description": strings.Repeat("Words. ", 300)},
	})
	if depth == 0 {
		return leaf
	}
	inner := anySchema(depth - 1)
	return rapid.OneOf(leaf,
		rapid.Map(inner, func(s any) any { return object{"type": "array", "items": s} }),
		rapid.Map(rapid.MapOfN(rapid.StringN(0, 4, -1), inner, 1, 4), func(p map[string]any) any { return object{"properties": p} }),
		rapid.Custom(func(t *rapid.T) any {
			return object{rapid.SampledFrom([]string{"allOf", "anyOf", "oneOf"}).Draw(t, "how"): rapid.SliceOfN(inner, 1, 3).Draw(t, "of")}
		}))
}

func TestAnySchemaIsShownPortablyAndWithinItsRoom(t *testing.T) {
	unportable, fit := regexp.MustCompile(`"(\$ref|\$defs|oneOf|allOf|const)":|"type":(\[|"null")|:\{\}`), regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	rapid.Check(t, func(t *rapid.T) {
		text, _ := json.Marshal(map[string]any{
			"properties": rapid.MapOfN(rapid.String(), anySchema(3), 1, 4).Draw(t, "arguments"), "$defs": map[string]any{"d": anySchema(3).Draw(t, "d")},
		})
		size := rapid.IntRange(6000, 13000).Draw(t, "size")
		in := read(t, string(text), size)
		if shown := in.Shown.JSON(); len(shown) > size || unportable.Match([]byte(strings.ReplaceAll(string(shown), `"properties":{}`, ""))) {
			t.Fatalf("shown in %d bytes as %s", len(shown), shown)
		}
		for _, p := range in.Shown.Properties {
			if !fit.MatchString(p.Name) {
				t.Fatalf("an argument is named %q", p.Name)
			}
		}
	})
}

// Each level of such a schema doubles the ways to try a value, unless the checker counts its steps.
func TestAUnionThatContainsItselfIsCheckedInBoundedTime(t *testing.T) {
	in := read(t, `{"properties":{"a":{"$ref":"#/$defs/n"}},"$defs":{"n":{"oneOf":[
		{"type":"object","properties":{"a":{"$ref":"#/$defs/n"},"k":{"const":1}},"required":["k"]},
		{"type":"object","properties":{"a":{"$ref":"#/$defs/n"},"k":{"const":2}},"required":["k"]}]}}}`, 4000)
	nested := func(depth int) []byte {
		return []byte(`{"a":` + strings.Repeat(`{"k":2,"a":`, depth) + `{"k":2}` + strings.Repeat("}", depth+1))
	}
	if shallow, deep := in.Check(nested(8)), in.Check(nested(60)); shallow != nil || !strings.Contains(fmt.Sprint(deep), "nest") {
		t.Errorf("found %v, and %v", shallow, deep)
	}
}
