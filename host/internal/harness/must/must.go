// Package must ends a test at a step that should not have failed. It imports
// nothing of the host, so any package's tests can use it.
package must

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Succeed ends the test unless err is nil.
func Succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Get returns a call's value, and panics with its error.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Decode returns the value that a JSON text holds.
func Decode[T any, Text ~string | ~[]byte](t testing.TB, text Text) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.600s", err, text)
	}
	return value
}

// Read returns the text of the file at the joined path.
func Read(t testing.TB, elem ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(elem...))
	Succeed(t, err)
	return string(text)
}
