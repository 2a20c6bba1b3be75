package openapi_test

import (
	"encoding/json"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/sdk/openapi"
)

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// load reads platforms/api.yaml, and further files given as name, text, ….
func load(t fataler, text string, more ...string) *openapi.Document {
	t.Helper()
	doc, err := openapi.Load("platforms/api.yaml", func(name string) (string, error) {
		if !fs.ValidPath(name) {
			t.Fatalf("asked for %q", name)
		}
		if name == "platforms/api.yaml" {
			return text, nil
		}
		if i := slices.Index(more, name); i >= 0 {
			return more[i+1], nil
		}
		return "", fs.ErrNotExist
	})
	if err != nil {
		t.Fatalf("load: %v", err)
	}
	return doc
}

func decode(t fataler, view []byte) map[string]any {
	t.Helper()
	var value map[string]any
	if err := json.Unmarshal(view, &value); err != nil || len(view) > openapi.MaxView {
		t.Fatalf("a view of %d bytes: %v: %.200s", len(view), err, view)
	}
	return value
}

// expect checks the members of a view that want names.
func expect(t *testing.T, view []byte, want string) {
	t.Helper()
	got := decode(t, view)
	for key, value := range decode(t, []byte(want)) {
		if !reflect.DeepEqual(got[key], value) {
			text, _ := json.Marshal(got[key])
			t.Errorf("%s is %s", key, text)
		}
	}
}

func TestSwaggerAndOpenAPIGiveTheSameView(t *testing.T) {
	swagger := load(t, `
swagger: 2.0
host: api.example.com
basePath: /v2
schemes: [https]
securityDefinitions: {user: {type: basic}, unused: {type: basic}}
security: [{user: []}]
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, required: true, type: integer}]
    put:
      parameters:
        - {name: tags, in: query, type: array, items: {type: string}, collectionFormat: pipes}
        - {name: pet, in: body, required: true, schema: {$ref: '#/definitions/Pet'}}
      responses:
        200: {$ref: '#/responses/Done'}
    post:
      parameters: [{name: photo, in: formData, required: true, type: file}]
definitions:
  Pet: {type: object, x-nullable: true, x-go-name: Pet}
responses:
  Done:
    description: Done
    headers: {x-left: {type: integer}}
    schema: {$ref: '#/definitions/Pet'}
    examples: {application/json: {x-name: Rex}}
`)
	modern := load(t, `
openapi: 3.0.3
servers: [{url: 'https://api.example.com/v2'}]
security: [{user: []}]
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
    put:
      parameters:
        - {name: tags, in: query, style: pipeDelimited, explode: false, schema: {type: array, items: {type: string}}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: 'shared/pet 1.json'}}}}
      responses:
        '200':
          description: Done
          headers: {x-left: {schema: {type: integer}}}
          content: {application/json: {schema: {$ref: './shared/pet%201.json#'}, example: {x-name: Rex}}}
    post:
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema: {type: object, required: [photo], properties: {photo: {type: string, format: binary}}}
components:
  securitySchemes: {user: {type: http, scheme: basic}}
`, "platforms/shared/pet 1.json", `{"type":"object","nullable":true}`)
	for _, id := range []string{"put_pets_id", "post_pets_id"} {
		a, b := swagger.Operation(id).View(), modern.Operation(id).View()
		if !reflect.DeepEqual(decode(t, a), decode(t, b)) {
			t.Errorf("Swagger: %s\nOpenAPI: %s", a, b)
		}
	}
	if view := string(swagger.Operation("put_pets_id").View()); !strings.Contains(view, `"example":{"x-name":"Rex"}`) || !strings.Contains(view, "x-left") {
		t.Errorf("the author's own names were taken for extensions: %s", view)
	}
}

func TestPathLevelPartsAreMergedIn(t *testing.T) {
	doc := load(t, `
openapi: 3.2.0
servers: [{url: 'https://root'}]
paths:
  /a:
    summary: Of the path
    servers: [{url: 'https://{region}.example.com:{port}/{open}', variables: {region: {default: eu}, port: {default: 8443}}}]
    parameters: [{name: a, in: query}, {name: a, in: header}]
    query: {parameters: [{$ref: '#/components/parameters/a', description: Here}]}
    additionalOperations: {PURGE: {servers: [{url: 'https://own'}], deprecated: true, tags: [one, two]}}
components: {parameters: {a: {name: a, in: query, description: There}}}
`)
	expect(t, doc.Operation("query_a").View(), `{"summary":"Of the path","baseUrl":"https://eu.example.com:8443/{open}",
		"parameters":[{"name":"a","in":"query","description":"Here"},{"name":"a","in":"header"}],"requestBody":null,"responses":{}}`)
	expect(t, doc.Operation("purge_a").View(), `{"method":"PURGE","baseUrl":"https://own","deprecated":true,"tag":"one"}`)
}

func TestMadeIDsAreUniqueAndSurviveReordering(t *testing.T) {
	paths := []string{"  /a/b: {get: {}}", "  /a/{b}: {get: {}}", "  /c: {get: {}}", "  /d: {get: {operationId: get_c}}", "  /用户: {get: {}}"}
	ids := func() map[string]string {
		doc, byPath := load(t, "openapi: 3.1.0\npaths:\n"+strings.Join(paths, "\n")), map[string]string{}
		for _, op := range doc.Operations {
			if byPath[op.Path] = op.ID; doc.Operation(op.ID) != op {
				t.Errorf("%s does not open %s", op.ID, op.Path)
			}
		}
		return byPath
	}
	before := ids()
	slices.Reverse(paths)
	if after := ids(); !reflect.DeepEqual(before, after) || before["/d"] != "get_c" || before["/用户"] != "get_用户" {
		t.Errorf("%v, then %v", before, after)
	}
}

func TestReferencesThatLeadNowhereAreMarkedAndReported(t *testing.T) {
	doc := load(t, `openapi: 3.1.0
paths:
  /gone: {$ref: gone.yaml}
  /loop: {$ref: '#/paths/~1loop'}
  /a:
    get:
      parameters: [{$ref: '#/none'}, {name: kept, in: query, example: {$ref: '#/data'}}]
      responses:
        401: {$ref: '../../outside.yaml'}
        402: {$ref: '/outside.yaml'}
        403: {$ref: 'https://example.invalid/a.yaml'}
        404: {$ref: '../draft.md'}
`, "draft.md", "secret: text")
	expect(t, doc.Operation("get_a").View(), `{
		"parameters":[{"x-unresolved":"#/none"},{"name":"kept","in":"query","example":{"$ref":"#/data"}}],
		"responses":{"401":{"x-unresolved":"../../outside.yaml"},"402":{"x-unresolved":"/outside.yaml"},
			"403":{"x-unresolved":"https://example.invalid/a.yaml"},"404":{"x-unresolved":"../draft.md"}}}`)
	var lines []int
	for _, e := range doc.Dangling {
		lines = append(lines, e.Line)
	}
	if !slices.Equal(lines, []int{3, 4, 7, 9, 10, 11, 12}) {
		t.Errorf("reported %v", doc.Dangling)
	}
}

func TestRecursionIsLeftAsAReferenceOfThatOperationOnly(t *testing.T) {
	doc := load(t, `
openapi: 3.1.0
paths:
  /a: {get: {responses: {200: {$ref: '#/A', description: Own}, 201: {$ref: '#/B', properties: {more: {}}}}}}
  /b: {get: {}}
A: {description: Shared, items: {$ref: '#/A'}}
B: {properties: {own: {}}}
Unused: {}
`)
	a := doc.Operation("get_a")
	expect(t, a.View(), `{"responses":{"200":{"description":"Own","items":{"$ref":"#/A"}},
		"201":{"properties":{"more":{}},"allOf":[{"properties":{"own":{}}}]}}}`)
	view, _ := a.Follow("#/A")
	expect(t, view, `{"id":"get_a","ref":"#/A","schema":{"description":"Shared","items":{"$ref":"#/A"}}}`)
	if _, ok := a.Follow("#/Unused"); ok {
		t.Error("followed a schema that nothing uses")
	}
	if _, ok := doc.Operation("get_b").Follow("#/A"); ok {
		t.Error("followed another operation's schema")
	}
}
