package redact

import (
	"slices"
	"testing"
)

func TestFindLeavesOrdinaryValuesAlone(t *testing.T) {
	for _, test := range [][]string{
		{"GITHUB_TOKEN", "abcd", "abcd"}, {"X-Api-Key", "abcd", "abcd"}, {"apiKey", "abcd", "abcd"}, {"PGPASSWORD", "/abcd", "/abcd"},
		{"DATABASE_URL", "postgres://app:a%40bcd@db/x", "a%40bcd", "a@bcd"},
		{"DSN", "host=db password=abcd", "abcd"},
		{"HEADERS", `{"Authorization": "Bearer abcdefghijkl", "Version": "2022"}`, "abcdefghijkl"},
		{"HEADERS", `{"Authorization": "Bearer ntn_short", "Version": "2022"}`, "ntn_short"},
		{"", "https://example.com/mcp?lang=en&api_key=abcd", "abcd"},
		{"", "--header=X-Api-Key: abcd", "abcd"},
		{"TOKEN_LIMIT", "4096"}, {"MONKEY", "george"}, {"USE_AUTH", "true"}, {"GOOGLE_APPLICATION_CREDENTIALS", "/etc/key.json"}, {"URL", "http://localhost:8080/a@b"},
	} {
		if got := Find(test[0], test[1]); !slices.Equal(got, test[2:]) {
			t.Errorf("%q: got %q", test, got)
		}
	}
	command := []string{"server", "--token", "abcd", "--auth", "--port", "8080", "--secret=efgh", "dir"}
	var got []string
	for i := range command {
		got = append(got, FindArgument(command, i)...)
	}
	if !slices.Equal(got, []string{"abcd", "efgh"}) {
		t.Errorf("in a command, got %q", got)
	}
}
