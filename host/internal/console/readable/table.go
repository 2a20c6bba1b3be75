package readable

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

const (
	maxTables  = 5
	maxColumns = 6
	maxRows    = 100
	maxCell    = 160 // bytes
	// maxNesting is how many objects may lie around a list, or around a cursor.
	maxNesting = 3
)

// leading are the columns that tell most of a row, and so come first.
var leading = []string{"title", "name", "date", "authors", "year", "venue", "doi"}

// Table is a list of objects in a result. It is for a glance: it has only the
// first rows and columns, and long text is cut short.
type Table struct {
	// Name is the list's path, or empty if the result is the list.
	Name    string
	Columns []string
	Rows    [][]string
	// Items counts the list's objects, shown or not.
	Items int
}

// Result is what a result offers besides its JSON.
type Result struct {
	Tables []Table
	// Cursor asks for the next page, or is empty.
	Cursor string
}

// Scan finds the lists and the cursor in a result.
func Scan(result []byte) (r Result) {
	fields, _ := Fields(result, Limit{Fields: 200_000, Text: len(result) * 6}) // An escape has six bytes.
	r.visit("", fields, maxNesting)
	return r
}

func (r *Result) visit(path string, fields []Field, nesting int) {
	if isList(fields) {
		if t := tableOf(path, fields); t.Columns != nil && len(r.Tables) < maxTables {
			r.Tables = append(r.Tables, t)
		}
		return
	}
	for _, f := range fields {
		if name := Squashed(f.Name); r.Cursor == "" && (name == "nextcursor" || name == "nextpagetoken") {
			r.Cursor = unquoted(f.Value)
		}
		if nesting > 0 {
			r.visit(strings.TrimPrefix(path+"."+f.Name, "."), f.Fields, nesting-1)
		}
	}
}

// Squashed returns the same for next_cursor, next-cursor and nextCursor.
func Squashed(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name))
}

func isList(fields []Field) bool { return len(fields) > 0 && fields[0].Name == "[0]" }

func tableOf(name string, items []Field) Table {
	t, shown := Table{Name: name, Items: len(items)}, items[:min(len(items), maxRows)]
	if slices.ContainsFunc(shown, func(item Field) bool { return isList(item.Fields) || item.Fields == nil && item.Value != "{}" }) {
		return t
	}
	rows, seen := make([]map[string]string, len(shown)), map[string]bool{}
	for i, item := range shown {
		rows[i] = map[string]string{}
		for _, f := range item.Fields {
			if rows[i][f.Name] = cell(f); rows[i][f.Name] != "" && !seen[f.Name] {
				t.Columns, seen[f.Name] = append(t.Columns, f.Name), true
			}
		}
	}
	rank := func(column string) uint { return uint(slices.Index(leading, column)) } //nolint:gosec // -1 is meant to come last.
	slices.SortStableFunc(t.Columns, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	t.Columns = t.Columns[:min(len(t.Columns), maxColumns)]
	for _, row := range rows {
		cells := make([]string, len(t.Columns))
		for i, column := range t.Columns {
			cells[i] = row[column]
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

// cell writes a plain value, or a list of them. Anything deeper is left to the JSON.
func cell(f Field) string {
	parts := []string{unquoted(f.Value)}
	if isList(f.Fields) {
		parts = nil
		for _, item := range f.Fields {
			if text := unquoted(item.Value); text != "" {
				parts = append(parts, text)
			}
		}
	}
	text := strings.Join(parts, ", ")
	if len(text) > maxCell {
		text = strings.ToValidUTF8(text[:maxCell], "") + "…"
	}
	return Text(text)
}

// unquoted returns a string's content, a number or a boolean as it is, and nothing for what is empty.
func unquoted(literal string) (text string) {
	if json.Unmarshal([]byte(literal), &text) == nil || literal == "{}" || literal == "[]" {
		return text
	}
	return literal
}
