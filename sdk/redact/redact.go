// Package redact removes known secrets from text. It is shared by the host and
// the bundled plugins, and has no stable API.
package redact

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// Mark stands where a secret stood.
	Mark = "[secret]"
	// minSecret is the length below which removing a value would garble text.
	minSecret = 4
)

// Redactor is immutable, and safe for concurrent use.
type Redactor struct {
	replacer *strings.Replacer // nil if there is nothing to remove
}

// New returns a Redactor of secrets, as written and as they would stand in a
// URL or a quoted string.
func New(secrets ...string) *Redactor {
	var forms, pairs []string
	for _, secret := range secrets {
		// An upstream that quotes an Authorization header may leave out its scheme.
		if scheme, token, _ := strings.Cut(secret, " "); slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
			secrets = append(slices.Clip(secrets), token)
		}
	}
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		forms = append(forms, secret, url.QueryEscape(secret), strings.ReplaceAll(url.QueryEscape(secret), "+", "%20"), url.PathEscape(secret), quoted[1:len(quoted)-1])
		// JSON that was cut short cannot be decoded, so it keeps its encoder's escapes.
		encoded, _ := json.Marshal(secret)
		forms = append(forms, string(encoded[1:len(encoded)-1]), strings.ReplaceAll(quoted[1:len(quoted)-1], "/", `\/`))
		// Output is read by the line, so a key in PEM form never arrives whole.
		for line := range strings.Lines(secret) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	// The longest first, as one secret may begin with another.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	for _, form := range slices.Compact(forms) {
		if len(form) >= minSecret {
			pairs = append(pairs, form, Mark)
		}
	}
	if pairs == nil {
		return &Redactor{}
	}
	return &Redactor{strings.NewReplacer(pairs...)}
}

// Text returns text without the secrets.
func (r *Redactor) Text(text string) string {
	if r.replacer == nil {
		return text
	}
	return r.replacer.Replace(text)
}

// JSON returns valid JSON without the secrets, however its strings are escaped.
// A number that holds one becomes a string. All else keeps its bytes.
func (r *Redactor) JSON(text []byte) []byte {
	if r.replacer == nil {
		return text
	}
	return Rewrite(text, func(raw jsontext.Value) (string, bool) {
		plain := []byte(raw)
		if raw.Kind() == '"' {
			plain, _ = jsontext.AppendUnquote(nil, raw) // The error only reports that bad UTF-8 was replaced.
		}
		clean := r.Text(string(plain))
		return clean, clean != string(plain)
	})
}

// Rewrite offers replace each name, string and number of a JSON text, and puts a
// string where it returns true. All else keeps its bytes.
func Rewrite(text []byte, replace func(raw jsontext.Value) (string, bool)) []byte {
	var changed []byte
	copied := 0
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		if kind := dec.PeekKind(); kind != '"' && kind != '0' {
			if _, err := dec.ReadToken(); err != nil {
				break
			}
			continue
		}
		raw, err := dec.ReadValue()
		if err != nil {
			break
		}
		if with, replaced := replace(raw); replaced {
			end := int(dec.InputOffset())
			changed, _ = jsontext.AppendQuote(append(changed, text[copied:end-len(raw)]...), with)
			copied = end
		}
	}
	if changed == nil {
		return text
	}
	return append(changed, text[copied:]...)
}
