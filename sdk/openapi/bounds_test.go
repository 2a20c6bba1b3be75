package openapi_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/sdk/openapi"
)

var refPattern = regexp.MustCompile(`"\$ref":"([^"]*)"`)

// explore opens an operation and every reference left in what that shows, and
// returns all the views.
func explore(t fataler, op *openapi.Operation) [][]byte {
	t.Helper()
	views, seen := [][]byte{op.View()}, map[string]bool{}
	for i := 0; i < len(views); i++ {
		if !json.Valid(views[i]) || len(views[i]) > openapi.MaxView {
			t.Fatalf("%s: a bad view of %d bytes: %.200s", op.ID, len(views[i]), views[i])
		}
		for _, match := range refPattern.FindAllSubmatch(views[i], -1) {
			if ref := string(match[1]); !seen[ref] {
				view, ok := op.Follow(ref)
				if !ok {
					t.Fatalf("%s shows %s, which cannot be fetched", op.ID, ref)
				}
				seen[ref], views = true, append(views, view)
			}
		}
	}
	return views
}

// Whatever its shape, nothing is lost: each mark is in some view.
func TestAnyDocumentIsServedWholeInBoundedViews(t *testing.T) {
	markPattern := regexp.MustCompile(`mark\d+`)
	rapid.Check(t, func(t *rapid.T) {
		marks, budget := 0, 0
		mark := func() string { marks++; return fmt.Sprint("mark", marks) }
		size := func(sizes ...int) int { // Large only while the document is small.
			n := min(rapid.SampledFrom(sizes).Draw(t, "size"), max(budget, 0))
			budget -= n
			return n
		}
		var schema func(depth int) any
		schema = func(depth int) any {
			switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
			case kind == 0:
				return map[string]any{"$ref": fmt.Sprint("#/S", rapid.IntRange(0, 2).Draw(t, "ref")), "title": "beside"}
			case kind == 1 || depth == 0:
				return map[string]any{"description": mark() + strings.Repeat(`字"`, 2*size(0, 100, 5000))}
			case kind == 2:
				values, properties := []string{}, map[string]any{}
				for range size(1, 7000) {
					values = append(values, mark())
				}
				for range size(1, 3000) {
					properties[mark()] = map[string]any{"type": "string"}
				}
				return map[string]any{"enum": values, "properties": properties}
			default:
				return map[string]any{"items": schema(depth - 1), "not": schema(depth - 1), "oneOf": []any{schema(depth - 1)}}
			}
		}
		budget = rapid.SampledFrom([]int{100, 5000, 15000}).Draw(t, "budget")
		parameters := []any{}
		for range rapid.SampledFrom([]int{0, 3, 200}).Draw(t, "parameters") {
			parameters = append(parameters, map[string]any{"name": mark(), "description": strings.Repeat("d", 400), "schema": schema(0)})
		}
		responses := map[string]any{"default": schema(3)}
		root := map[string]any{"openapi": "3.1.0", "paths": map[string]any{"/a": map[string]any{"get": map[string]any{
			"description": strings.Repeat("\x01", size(0, 5000)), "parameters": parameters, "responses": responses,
		}}}}
		for i := range 3 {
			root[fmt.Sprint("S", i)], responses[fmt.Sprint(i)] = schema(2), map[string]any{"$ref": fmt.Sprint("#/S", i)}
		}
		text, _ := json.Marshal(root)
		doc, err := openapi.Load("a.json", func(string) (string, error) { return string(text), nil })
		if err != nil {
			t.Fatal(err)
		}

		views, found := explore(t, doc.Operations[0]), map[string]bool{}
		for _, view := range views {
			for _, m := range markPattern.FindAll(view, -1) {
				found[string(m)] = true
			}
		}
		if len(found) != marks {
			t.Fatalf("%d of %d marks can be read", len(found), marks)
		}
		for i, p := range decode(t, views[0])["parameters"].([]any) {
			if p.(map[string]any)["name"] != parameters[i].(map[string]any)["name"] {
				t.Fatalf("parameter %d is %v", i, p)
			}
		}
	})
}
