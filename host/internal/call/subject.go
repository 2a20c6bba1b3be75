package call

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxAsserted bounds an asserted subject, in characters.
const MaxAsserted = 128

// Subject is the person behind a call. The zero value is nobody. Only a verified
// one has an issuer, so it never equals one that a service asserted.
type Subject struct {
	Sub    string `json:"subject,omitzero" doc:"The person behind the call."`
	Issuer string `json:"subject_issuer,omitzero" doc:"Who verified that person. Absent if the caller asserted it."`
}

// Verified reports whether the person signed in.
func (s Subject) Verified() bool { return s.Issuer != "" }

// Scope stands for a verified subject in a few bytes, and is empty for any other.
func (s Subject) Scope() string {
	if !s.Verified() {
		return ""
	}
	sum := sha256.Sum256([]byte(s.Issuer + "\x00" + s.Sub))
	return hex.EncodeToString(sum[:16])
}

// CompareScope orders subjects, without the cost of Scope. Those with the same Scope are equal.
func (s Subject) CompareScope(other Subject) int {
	if s.Issuer != other.Issuer || !s.Verified() {
		return strings.Compare(s.Issuer, other.Issuer)
	}
	return strings.Compare(s.Sub, other.Sub)
}

// Printable reports whether text is 1 to most characters that show as what they
// are, and so can go into any database, log or page. Check a subject with it.
func Printable(text string, most int) bool {
	return text != "" && utf8.ValidString(text) && utf8.RuneCountInString(text) <= most &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Scoped returns an invocation id as it is unique within a tenant. A verified
// subject's are its own, and no caller can spell one.
func (s Subject) Scoped(invocationID string) string {
	if !s.Verified() || invocationID == "" {
		return invocationID
	}
	return s.Scope() + "/" + invocationID
}

// Unscoped undoes Subject.Scoped.
func Unscoped(id string) string { return id[strings.IndexByte(id, '/')+1:] }
