package schema_test

import (
	"bytes"
	"math/big"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

func TestCanonicalKeepsEveryDigit(t *testing.T) {
	for text, want := range map[string]string{
		`9007199254740993.0`: `9007199254740993`, `9.007199254740993e15`: `9007199254740993`, `0.10000000000000000001`: `0.10000000000000000001`,
		`1e400`: `1e+400`, `1E-400`: `1e-400`, `-0`: `0`, `-0.0e7`: `0`, `1e99999999999`: `1e99999999999`, `100000000000000000000000`: `100000000000000000000000`,
		`{"b":[1.50,"\" 1.50\\",true],"a":2e0}`: `{"a":2,"b":[1.5,"\" 1.50\\",true]}`,
	} {
		if got, err := schema.Canonical([]byte(text)); err != nil || string(got) != want {
			t.Errorf("%s became %s, want %s (error: %v)", text, got, want, err)
		}
	}
}

// Digests that are stored were made from RFC 8785's form, with integers as written.
func TestCanonicalKeepsTheValueAndElseTheStoredForm(t *testing.T) {
	value := func(text string) *big.Rat {
		n, _ := new(big.Rat).SetString(text)
		return n
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?(0|[1-9][0-9]{0,22})(\.0{0,8}[0-9]{1,20})?([eE][-+]?[0-3]?[0-9]{1,2})?`).Draw(t, "number")
		stored := jsontext.Value(text)
		if err := stored.Canonicalize(jsontext.CanonicalizeRawInts(false)); err != nil {
			t.Fatal(err)
		}
		got, err := schema.Canonical([]byte(text))
		if err != nil || value(string(got)).Cmp(value(text)) != 0 || value(string(stored)).Cmp(value(text)) == 0 && string(got) != string(stored) {
			t.Fatalf("%s became %s, and used to become %s (error: %v)", text, got, stored, err)
		}
	})
}

func TestLargeNumbersAreJudgedAndNormalizedExactly(t *testing.T) {
	s, err := schema.Parse([]byte(`{"type":"object","properties":{"n":{"type":"integer"},"id":{"type":"integer","enum":[9007199254740993]},
		"in":{"type":"integer","minimum":-9007199254740992,"maximum":9007199254740992},
		"odd":{"type":"integer","minimum":9007199254740993,"maximum":18446744073709551614}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		`{"n":9007199254740993.0}`: true, `{"n":9007199254740993.5}`: false, `{"id":9007199254740993.0}`: true, `{"id":9007199254740992}`: false,
		`{"odd":9007199254740992}`: false, `{"odd":9007199254740993}`: true, `{"odd":18446744073709551614}`: true, `{"odd":18446744073709551615}`: false,
		`{"in":9007199254740992}`: true, `{"in":9007199254740993}`: false, `{"in":-9007199254740992}`: true, `{"in":-9007199254740993}`: false,
	} {
		if faults := s.Validate([]byte(text)); (faults == nil) != valid {
			t.Errorf("%s: %v", text, faults)
		}
	}
	tagged, err := schema.For(reflect.TypeFor[struct {
		N uint64 `json:"n" doc:"A number." min:"9007199254740993" max:"18446744073709551614"`
	}](), schema.In, nil)
	if err != nil || !bytes.Contains(tagged.JSON(), []byte(`"minimum":9007199254740993,"maximum":18446744073709551614`)) {
		t.Errorf("the tags gave %s (error: %v)", tagged.JSON(), err)
	}
	if got := s.Normalize([]byte(`{"n":9007199254740993.0}`)); string(got) != `{"n":9007199254740993}` {
		t.Errorf("normalized to %s", got)
	}
}

func TestOnlyAStringThatIsExactlyTheTypeIsCoerced(t *testing.T) {
	s, err := schema.Parse([]byte(`{"type":"object","properties":{"i":{"type":"integer"},"f":{"type":"number"},"b":{"type":"boolean"},"s":{"type":"string"},
		"l":{"type":"array","items":{"type":"integer"}},"o":{"type":"object","additionalProperties":{"type":"boolean"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`{"b":"true","f":"1.50","i":"5","s":"5"}`:               `{"b":true,"f":1.5,"i":5,"s":"5"}`,
		`{"l":"[1, \"2\"]","o":"{\"z\":\"false\",\"a\":true}"}`: `{"l":[1,2],"o":{"a":true,"z":false}}`,
		`{"i":"9007199254740993","l":["1","x"],"other":"1"}`:    `{"i":9007199254740993,"l":[1,"x"],"other":"1"}`,
		`{"b":"True","f":" 1","i":"5.5","l":"1","o":"null"}`:    "",
		`{"b":"1","f":"","i":"05","l":"[1","s":5}`:              "",
	} {
		if got := string(s.Coerce([]byte(text))); got != want && (want != "" || got != text) {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
