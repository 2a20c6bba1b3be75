package access

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
)

// Credentials are one tenant's secrets for one provider. The zero value is none.
type Credentials struct {
	Values map[string]string
	// Digest is equal for equal values, and empty for none. It is never stored or shown.
	Digest string
}

// NewCredentials keeps values, which must not change afterwards.
func NewCredentials(values map[string]string) Credentials {
	if len(values) == 0 {
		return Credentials{}
	}
	text, _ := json.Marshal(values) // Strings always encode, and names come in order.
	return Credentials{values, fmt.Sprintf("%x", sha256.Sum256(text))}
}

// Lacking returns those of the names that have no value.
func (c Credentials) Lacking(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return c.Values[name] != "" })
}
