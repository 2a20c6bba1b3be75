package docs_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caphost/caphost/host/internal/harness/must"
)

const pets = `openapi: 3.1.0
info: {title: Pets}
servers:
  - url: https://{region}.example.com
    variables: {region: {default: eu}}
paths:
  /pets/{id}:
    parameters: [{name: id, in: path}]
    get:
      operationId: getPet
      summary: Read a pet
      description: One animal.
      tags: [pets]
      responses:
        200: {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}, example: {name: Rex}}}}
    delete: {summary: Remove a pet, deprecated: true, tags: [admin]}
components:
  schemas:
    Pet: {properties: {mother: {$ref: '#/components/schemas/Pet'}}}
`

func TestTools(t *testing.T) {
	t.Parallel()
	const empty = "openapi: 3.0.3\ninfo: {title: Soon}\n"
	long := "x" + strings.Repeat("教程", 8000)
	files := folder{
		"zh-CN/start.md":      page("title: 开始\norder: 1\npublished_at: 2026-03-25", "你好。\n"),
		"en-US/start.md":      page("title: Start\norder: 1", "Hello.\n"),
		"zh-CN/g/_index.md":   page("title: 指南\norder: 2", ""),
		"zh-CN/g/long.md":     long,
		"platforms/pets.yaml": pets,
		"platforms/soon.yaml": empty,
		"platforms/v1.yaml":   empty,
	}
	for i := range 54 {
		files[fmt.Sprintf("zh-CN/p%02d.md", i)] = "Filler."
	}
	r := serve(t, files.write(t))

	const (
		getPet    = `{"id":"getPet","method":"GET","path":"/pets/{id}","summary":"Read a pet","tag":"pets","deprecated":false}`
		removePet = `{"id":"delete_pets_id","method":"DELETE","path":"/pets/{id}","summary":"Remove a pet","tag":"admin","deprecated":true}`
		pet       = `{"properties":{"mother":{"$ref":"#/components/schemas/Pet"}}}`
	)
	for _, c := range [][3]string{
		{"docs_list_catalog", `"limit":3`, `{"items":[` +
			`{"id":"tutorial:start","parentId":null,"type":"tutorial","title":"开始","slug":"start","sortOrder":1,"published":true},` +
			`{"id":"group:g","parentId":null,"type":"group","title":"指南","slug":"g","sortOrder":2,"published":true},` +
			`{"id":"tutorial:g/long","parentId":"group:g","type":"tutorial","title":"long","slug":"g/long","sortOrder":0,"published":true}` +
			`],"total":60,"count":3,"offset":0,"has_more":true}`},
		{"docs_list_catalog", ``, `"total":60,"count":20,"offset":0,"has_more":true}`},
		{"docs_list_catalog", `"limit":0`, `"count":20,`},
		{"docs_list_catalog", `"limit":-1,"offset":-1`, `"count":20,"offset":0,`},
		{"docs_list_catalog", `"limit":51`, `"count":50,`},
		{"docs_list_catalog", `"offset":59`, `"type":"platform","title":"Soon","slug":"v1","sortOrder":3,"published":true}],"total":60,"count":1,"offset":59,"has_more":false}`},
		{"docs_list_catalog", `"offset":99`, `{"items":[],"total":60,"count":0,"offset":99,"has_more":false}`},
		{"docs_list_catalog", `"limit":"many"`, "error: limit must be an integer"},

		{"docs_list_platforms", `"limit":2`, fmt.Sprintf(`{"items":[{"platform":"pets","title":"Pets","isDetailed":true,"yamlBytes":%d},`+
			`{"platform":"soon","title":"Soon","isDetailed":false,"yamlBytes":%d}],"total":3,`, len(pets), len(empty))},

		{"docs_get_tutorial", `"slug":"start"`, `{"title":"开始","slug":"start","locale":"zh-CN","publishedAt":"2026-03-25T00:00:00Z","truncated":false,"markdown":"你好。\n"}`},
		{"docs_get_tutorial", `"slug":"start","locale":"en-US"`, `{"title":"Start","slug":"start","locale":"en-US","publishedAt":null,`},
		{"docs_get_tutorial", `"slug":"start","locale":"fr-FR"`, `"locale":"zh-CN"`},
		{"docs_get_tutorial", `"slug":"p00","locale":"en-US"`, `"locale":"zh-CN"`},
		{"docs_get_tutorial", `"slug":"g"`, "error: tutorial not found"},
		{"docs_get_tutorial", ``, "error: slug is required"},

		{"docs_list_operations", `"platform":"pets"`, `{"platform":"pets","title":"Pets","items":[` + getPet + "," + removePet + `],"total":2,`},
		{"docs_list_operations", `"platform":"pets","tag":"admin"`, "[" + removePet + `],"total":1,`},
		{"docs_list_operations", `"platform":"pets","query":"ANIMAL pet"`, "[" + getPet + `],"total":1,`},
		{"docs_list_operations", `"platform":"cats"`, "error: platform not found"},
		{"docs_list_operations", ``, "error: platform is required"},

		{"docs_get_operation", `"platform":"pets","opId":"getPet"`, `{"id":"getPet","method":"GET","path":"/pets/{id}","summary":"Read a pet",` +
			`"description":"One animal.","deprecated":false,"tag":"pets","baseUrl":"https://eu.example.com",` +
			`"servers":[{"url":"https://{region}.example.com","variables":{"region":{"default":"eu"}}}],"parameters":[{"name":"id","in":"path"}],` +
			`"requestBody":null,"responses":{"200":{"content":{"application/json":{"schema":` + pet + `,"example":{"name":"Rex"}}}}}}`},
		{"docs_get_operation", `"platform":"pets","opId":"getPet","ref":"#/components/schemas/Pet"`, `"schema":` + pet},
		{"docs_get_operation", `"platform":"pets","opId":"delete_pets_id","ref":"#/components/schemas/Pet"`, "error: ref not found"},
		{"docs_get_operation", `"platform":"pets","opId":"getCat"`, "error: operation not found"},
		{"docs_get_operation", `"platform":"cats","opId":"getPet"`, "error: operation not found"},
		{"docs_get_operation", `"platform":"pets"`, "error: opId is required"},

		{"docs_search", `"query":"hello"`, `[{"type":"tutorial","title":"Start","slug":"start","locale":"en-US","snippet":"Hello."}]`},
		{"docs_search", `"query":"animals"`, `[{"type":"operation","title":"Read a pet","platform":"pets","id":"getPet",`},
	} {
		r.expect(t, c[0], c[1], c[2])
	}

	t.Run("a long tutorial is cut between characters, and can be read on", func(t *testing.T) {
		var whole string
		for offset, more := 0, true; more; {
			part := must.Decode[struct {
				Markdown  string
				Truncated bool
				Next      int `json:"next_offset"`
			}](t, r.call(t, "docs_get_tutorial", fmt.Sprintf(`"slug":"g/long","offset":%d`, offset)))
			if size := len(part.Markdown); size > 20<<10 || part.Truncated && size <= 20<<10-utf8.UTFMax {
				t.Fatalf("%d bytes at %d", size, offset)
			}
			whole, offset, more = whole+part.Markdown, part.Next, part.Truncated
		}
		if whole != long {
			t.Errorf("the parts come to %d bytes of %d", len(whole), len(long))
		}
	})
}
