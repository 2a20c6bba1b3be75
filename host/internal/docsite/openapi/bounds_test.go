package openapi_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/docsite/openapi"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

var refPattern = regexp.MustCompile(`"\$ref":"([^"]*)"`)

// explore opens an operation and every reference left in what that shows, but
// for those already seen, and returns all the views.
func explore(t fataler, op *openapi.Operation, seen map[string]bool) [][]byte {
	t.Helper()
	views := [][]byte{op.View()}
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

func TestDoublingSchemasFillTheViewBreadthFirst(t *testing.T) {
	text := "openapi: 3.1.0\npaths: {/a: {get: {responses: {200: {$ref: '#/S0'}, 400: {$ref: '#/Late'}}}}}\nLate: {title: late}\nS64: {title: end}\n"
	for i := range 64 {
		text += fmt.Sprintf("S%d: {allOf: [{$ref: '#/S%d'}, {$ref: '#/S%[2]d'}]}\n", i, i+1)
	}
	views := explore(t, load(t, text).Operation("get_a"), map[string]bool{})
	if first := string(views[0]); len(first) < openapi.MaxView-100 || !strings.Contains(first, `"late"`) {
		t.Errorf("the view has %d bytes, and should be full and have both responses", len(first))
	}
	if !strings.Contains(string(views[len(views)-1]), `"end"`) {
		t.Error("the end of the chain was not reached")
	}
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

		views, found := explore(t, doc.Operations[0], map[string]bool{}), map[string]bool{}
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

// plain is a document decoded without this package, to compare with.
type plain struct {
	t    *testing.T
	root map[string]any
}

func (p plain) follow(value any) map[string]any {
	object, _ := value.(map[string]any)
	if ref, ok := object["$ref"].(string); ok {
		var to any = p.root
		for _, step := range strings.Split(ref, "/")[1:] {
			to = p.follow(to)[step]
		}
		return p.follow(to)
	}
	return object
}

func (p plain) checkParameters(op *openapi.Operation, view []byte) {
	item := p.follow(p.follow(p.root["paths"])[op.Path])
	for _, owner := range []any{item, item[strings.ToLower(op.Method)]} {
		list, _ := p.follow(owner)["parameters"].([]any)
		for _, entry := range list {
			parameter := p.follow(entry)
			want := fmt.Sprintf(`"name":%q`, parameter["name"])
			switch parameter["in"] {
			case nil:
				want = `{"x-unresolved":`
			case "body":
				want = `"requestBody":{`
			case "formData":
				want = fmt.Sprintf(`%q:{`, parameter["name"])
			}
			if !strings.Contains(string(view), want) {
				p.t.Errorf("%s lacks %s", op.ID, want)
			}
		}
	}
}

func TestRealDocuments(t *testing.T) {
	dir := testenv.Corpus(t, "openapi")
	read := func(name string) (string, error) {
		text, err := os.ReadFile(dir + "/" + name)
		return string(text), err
	}
	var counts map[string]struct{ Operations int }
	if text, _ := read("counts.json"); json.Unmarshal([]byte(text), &counts) != nil || len(counts) != 14 {
		t.Fatalf("counts.json lists %d documents", len(counts))
	}
	for name, want := range counts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			doc, err := openapi.Load(name, read)
			if err != nil || len(doc.Operations) != want.Operations {
				t.Fatalf("want %d operations: %v", want.Operations, err)
			}
			source := plain{t: t}
			if text, _ := read(name); json.Unmarshal([]byte(text), &source.root) != nil && yaml.Unmarshal([]byte(text), &source.root) != nil {
				t.Fatal("the document cannot be decoded for comparison")
			}
			seen := map[string]bool{}
			for _, op := range doc.Operations {
				view := explore(t, doc.Operation(op.ID), seen)[0]
				var got struct {
					ID, Method, Path string
					Parameters       []struct{ Name string }
				}
				if err := json.Unmarshal(view, &got); err != nil || got.ID != op.ID || got.Method != op.Method || got.Path != op.Path {
					t.Errorf("%s opened %+v, %v", op.ID, got, err)
				}
				source.checkParameters(op, view)
				if name == "meilisearch-1.4.yaml" && op.Method+op.Path == "GET/tasks" && len(got.Parameters) != 14 {
					t.Errorf("GET /tasks has %v", got.Parameters)
				}
			}
		})
	}
}
