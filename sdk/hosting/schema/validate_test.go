package schema

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"
)

// compile hands s to an independent validator.
func compile(t rapid.TB, s *Schema) *jsonschema.Schema {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(s.JSON()))
	if err != nil {
		t.Fatal(err)
	}
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	if err := c.AddResource("urn:test", doc); err != nil {
		t.Fatal(err)
	}
	compiled, err := c.Compile("urn:test")
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func accepts(oracle *jsonschema.Schema, text []byte) bool {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	return err == nil && oracle.Validate(value) == nil
}

func mustParse(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

var (
	names   = []string{"a", "b", "é", `q"`}
	numbers = strings.Fields("0 -0 1 1.0 1.5 -1 2 2e0 3 1E2 -2.5e-1 9007199254740993")
	scalars = map[string][]string{
		Boolean: {"true", "false"}, Integer: numbers, Number: numbers,
		String: {
			`""`, `"a"`, `"\u0061"`, `"ab"`, `"汉字"`, `"\ud83d\ude00"`, `"a\nb"`, `"abc1"`,
			`"2024-02-29"`, `"2026-02-29"`, `"2026-1-01"`, `"2026-10-01T08:00:00.5+08:00"`, `"2026-10-01T08:00:00"`,
			`"2026-10-01T8:00:00Z"`, `"2026-10-01T08:00:00,5Z"`, `"2026-10-01T08:00:00+24:00"`,
			`"a@example.org"`, `"A <a@example.org>"`, `"https://example.org/a?b"`, `"/a"`,
			`"123E4567-e89b-12d3-a456-426614174000"`, `"123e4567e89b12d3a456426614174000"`,
		},
	}
)

func drawSchema(t *rapid.T, depth int) *Schema {
	types := []string{Object, Array, String, String, Integer, Number, Boolean}
	if depth == 0 {
		types = types[2:]
	}
	s := &Schema{Type: rapid.SampledFrom(types).Draw(t, "type")}
	sometimes := func() bool { return rapid.IntRange(0, 2).Draw(t, "keyword") == 2 }
	bounds := func() (least, most *int) {
		if sometimes() {
			least = new(rapid.IntRange(0, 2).Draw(t, "least"))
		}
		if sometimes() {
			most = new(rapid.IntRange(2, 3).Draw(t, "most"))
		}
		return least, most
	}
	switch s.Type {
	case Object:
		for _, name := range names {
			if sometimes() {
				s.Properties = append(s.Properties, Property{name, drawSchema(t, depth-1)})
				if sometimes() {
					s.Required = append(s.Required, name)
				}
			}
		}
		if s.Additional.Refused = sometimes(); !s.Additional.Refused && sometimes() {
			s.Additional.Values = drawSchema(t, depth-1)
		}
	case Array:
		s.Items = drawSchema(t, depth-1)
		s.MinItems, s.MaxItems = bounds()
	case String:
		switch rapid.IntRange(0, 3).Draw(t, "rule") {
		case 0:
			s.MinLength, s.MaxLength = bounds()
		case 1:
			s.Format = rapid.SampledFrom([]string{"date", "date-time", "email", "uri", "uuid"}).Draw(t, "format")
		case 2:
			s.Pattern = regexp.MustCompile(rapid.SampledFrom([]string{"^a", "b$", `\d`, "^.$"}).Draw(t, "pattern"))
		case 3:
			s.Enum = []json.RawMessage{[]byte(`"a"`), []byte(`"汉字"`)}
		}
	case Integer, Number:
		least, most := bounds()
		if least != nil {
			s.Minimum = NewBound(float64(*least), "")
		}
		if most != nil {
			s.Maximum = NewBound(float64(*most), "")
		}
		if sometimes() {
			s.Enum = []json.RawMessage{[]byte("1"), []byte("100")}
		}
	}
	return s
}

// drawValue keeps close to s, so that about half of its values are valid.
func drawValue(t *rapid.T, s *Schema) string {
	if s == nil || rapid.IntRange(0, 9).Draw(t, "stray") == 9 {
		return rapid.SampledFrom([]string{"null", "1", `"a"`, "true", "[]", "{}", `[{"a":null}]`}).Draw(t, "other")
	}
	var parts []string
	switch s.Type {
	case Object:
		for _, name := range names {
			field := s.Property(name)
			if field == nil {
				field = s.Additional.Values
			}
			if rapid.Bool().Draw(t, "present") {
				quoted, _ := json.Marshal(name)
				parts = append(parts, string(quoted)+" :\n"+drawValue(t, field))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case Array:
		for range rapid.IntRange(0, 4).Draw(t, "length") {
			parts = append(parts, drawValue(t, s.Items))
		}
		return "[ " + strings.Join(parts, ",") + "]"
	}
	return rapid.SampledFrom(scalars[s.Type]).Draw(t, "scalar")
}

func TestValidateAgreesWithAnotherValidator(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchema(t, 3)
		oracle := compile(t, s)
		for range 30 {
			text := []byte(drawValue(t, s))
			if faults, want := s.Validate(text), accepts(oracle, text); (faults == nil) != want {
				t.Fatalf("%s against %s gave %v, but the other validator says valid=%t", text, s.JSON(), faults, want)
			}
		}
	})
}

func TestFormatsAgreeWithAnotherValidator(t *testing.T) {
	for format := range formats {
		s := &Schema{Type: String, Format: format}
		oracle := compile(t, s)
		for _, text := range scalars[String] {
			if faults := s.Validate([]byte(text)); (faults == nil) != accepts(oracle, []byte(text)) {
				t.Errorf("%s as a %s gave %v", text, format, faults)
			}
		}
	}
}

func TestFaultsNameEveryFieldAndNoValue(t *testing.T) {
	s := mustParse(t, `{"type":"object","additionalProperties":false,"required":["need"],"properties":{
		"need":{"type":"string"},
		"days":{"type":"array","items":{"type":"object","properties":{"n":{"type":"integer","maximum":5}}}},
		"sort":{"type":"string","enum":["new","old"]}}}`)
	for text, want := range map[string]string{
		`{"days":[{},{"n":6},{"n":"private"}],"sort":"private","x":1}`: `"days[1].n" must be at most 5; "days[2].n" must be an integer; ` +
			`"sort" must be one of ["new","old"]; "x" is not a known field; "need" is required`,
		`[]`:                      "the value must be an object",
		``:                        "the value is not valid JSON",
		`{"need":"a"} {}`:         "the value is not valid JSON",
		`{"need":"a","need":"b"}`: "the value is not valid JSON",
		`{"need":"a",`:            "the value is not valid JSON",
		"{\"need\":\"\xff\"}":     `"need" is not valid JSON`,
	} {
		if got := s.Validate([]byte(text)).String(); got != want {
			t.Errorf("%q gave\n%s, want\n%s", text, got, want)
		}
	}
	if n := len(s.Validate([]byte(`{"days":[` + strings.Repeat("1,", 1000) + `1]}`))); n != maxFaults {
		t.Errorf("a hopeless value gave %d faults, want %d", n, maxFaults)
	}
}

func TestParseRefusesWhatClientsWouldDrop(t *testing.T) {
	for field, want := range map[string]string{
		`true`:                                  "must be an object",
		`{"$ref":"#/$defs/a"}`:                  `"$ref" is not portable`,
		`{"anyOf":[]}`:                          `"anyOf" is not portable`,
		`{"type":["string","null"]}`:            `leave the field out of "required"`,
		`{"type":"array"}`:                      `needs "items"`,
		`{"description":"no type"}`:             `"type" must be one of`,
		`{"type":"string","x-mcp-header":"A"}`:  "not portable",
		`{"type":"string","format":"ipv4"}`:     "use a pattern",
		`{"type":"string","minLength":-1}`:      "no value fits",
		`{"type":"integer","enum":[1,1.0]}`:     "twice",
		`{"type":"object","required":["gone"]}`: "not among the properties",

		`{"type":"string","writeOnly":true,"default":"a"}`: "a secret cannot have a default",
		`{"type":"string","pattern":"(?i)a"}`:              "has (?i",
		`{"type":"string","pattern":"a\\z"}`:               `has \z`,
		`{"type":"string","pattern":"[[:alpha:]]"}`:        "has [:alpha:]",

		strings.Repeat(`{"type":"array","items":`, 40) + "{}" + strings.Repeat("}", 40): "nested deeper",
	} {
		_, err := Parse([]byte(`{"type":"object","properties":{"culprit":` + field + `}}`))
		if err == nil || !strings.HasPrefix(err.Error(), "field culprit") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave %v, want the field and %q", field, err, want)
		}
	}
	mustParse(t, `{"type":"object","properties":{"a":{"type":"string","pattern":"^(?:\\(?a|\\\\z|\\p{L}[\\w\\-.])$"}}}`)
}

func TestParseReadsWhatJSONWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &Schema{Type: Object, Properties: Properties{{"a", drawSchema(t, 3)}}}
		again, err := Parse(s.JSON())
		if err != nil {
			t.Skip(err) // An enum value may lie outside the bounds.
		}
		if !bytes.Equal(again.JSON(), s.JSON()) {
			t.Fatalf("%s came back as %s", s.JSON(), again.JSON())
		}
	})
}
