package redact_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/sdk/redact"
)

func TestASecretIsRemovedHoweverItIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "Q" + rapid.StringOfN(rapid.RuneFrom([]rune(`ab/+ "\<é%&`)), 2, 12, -1).Draw(t, "secret") + "Z"
		r := redact.New("Bearer " + secret)
		for _, written := range []string{secret, url.QueryEscape("Bearer " + secret), url.QueryEscape(secret), url.PathEscape(secret)} {
			text, _ := json.Marshal(map[string][]any{"1 " + written: {"2 " + written, json.Number("1.10")}})
			if got := string(r.JSON(text)); got != `{"1 [secret]":["2 [secret]",1.10]}` {
				t.Fatalf("%s became %s", text, got)
			}
			if got := r.Text(string(text)); strings.Contains(got, "Z") && written == secret {
				t.Fatalf("as text, %s became %s", text, got)
			}
		}
	})
}

func TestAllElseKeepsItsBytes(t *testing.T) {
	r := redact.New("abc", "123456", "first\nsecond line")
	for text, want := range map[string]string{
		`{ "abc" : "\u0041", "n": 1e3 }`:   `{ "abc" : "\u0041", "n": 1e3 }`,
		`[91234567,"\u003123456"]`:         `["9[secret]7","[secret]"]`,
		`["the second line", "the first"]`: `["the [secret]", "the [secret]"]`,
	} {
		if got := string(r.JSON([]byte(text))); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}
