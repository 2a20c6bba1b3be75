package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// object is a part of an OpenAPI document.
type object = map[string]any

var (
	areas = strings.Fields("billing shipping support payroll catalog marketing warehouse identity booking lending claims fleet clinic campus studio energy travel legal survey retail")
	kinds = strings.Fields("account order invoice ticket report policy contract payment schedule document message asset review project device location member offer batch alert")
)

// author writes made-up prose, in which a few words are common and most are rare.
type author struct {
	*rand.Rand
	ranks *rand.Zipf
}

func newAuthor() author {
	random := rand.New(rand.NewPCG(1, 2))
	return author{random, rand.NewZipf(random, 1.1, 2, 5000)}
}

func (a author) word() (word string) {
	const syllables = "batekirosulamendipovagunezi"
	for rank := a.ranks.Uint64() + 13; rank > 0; rank /= 13 {
		word += syllables[rank%13*2:][:2]
	}
	return word
}

func (a author) sentence(words int) string {
	all := make([]string, words)
	for i := range all {
		all[i] = a.word()
	}
	return "The " + strings.Join(all, " ") + "."
}

func ref(name string) object { return object{"$ref": "#/components/schemas/" + name} }

// record returns an object's schema, with fields of every usual kind.
func (a author) record(fields int, nested bool) object {
	properties := object{"name": object{"type": "string", "description": a.sentence(8)}}
	for i := 1; i < fields; i++ {
		field := []object{
			{"type": "string", "maxLength": 255}, {"type": "integer", "minimum": 0}, {"type": "string", "nullable": true}, {"type": "boolean"},
			{"type": "string", "enum": strings.Fields(a.sentence(5))}, {"type": "string", "format": "date-time"}, {"type": "array", "items": object{"type": "string"}},
			{"oneOf": []object{{"type": "string"}, {"type": "number"}}},
		}[i%8]
		if nested && i%8 == 0 {
			field = a.record(5, false)
		}
		field["description"] = a.sentence(6 + a.IntN(14))
		properties[fmt.Sprint(a.word(), "_", i)] = field
	}
	if nested {
		properties["address"], properties["metadata"] = ref("Address"), object{"type": "object", "additionalProperties": object{"type": "string"}}
	}
	return object{"type": "object", "required": []string{"name"}, "properties": properties}
}

// largeAPI returns a document of 2,000 operations: five on each of 400 resources.
// A resource has about 30 described fields, and refers to another.
func largeAPI() []byte {
	a, paths := newAuthor(), object{}
	schemas := object{"Address": a.record(7, false), "Error": a.record(4, false)}
	inJSON := func(schema object) object {
		return object{"description": a.sentence(4), "content": object{"application/json": object{"schema": schema}}}
	}
	for _, area := range areas {
		for _, kind := range kinds {
			name := area + "_" + kind
			operation := func(verb string, reply object, parameters ...object) object {
				return object{
					"operationId": verb + "_" + name, "tags": []string{area}, "summary": fmt.Sprint(verb, " a ", area, " ", kind), "description": a.sentence(15) + " " + a.sentence(20),
					"parameters": append([]object{}, parameters...), "responses": object{"200": inJSON(reply), "default": inJSON(ref("Error"))},
				}
			}
			var filters []object
			fields := a.record(8, false)["properties"].(object)
			for _, field := range slices.Sorted(maps.Keys(fields)) {
				filters = append(filters, object{"name": field, "in": "query", "schema": fields[field]})
			}
			id := object{"name": "id", "in": "path", "required": true, "description": a.sentence(6), "schema": object{"type": "string"}}
			create, update := operation("create", ref(name)), operation("update", ref(name), id)
			schemas[name+"_new"], schemas[name+"_changes"], schemas[name] = a.record(18, true), a.record(12, true), a.record(20, true)
			schemas[name].(object)["properties"].(object)["parent"] = ref(area + "_" + kinds[a.IntN(len(kinds))])
			create["requestBody"], update["requestBody"] = inJSON(ref(name+"_new")), inJSON(ref(name+"_changes"))
			paths["/"+area+"/"+kind] = object{"get": operation("list", object{"type": "array", "items": ref(name)}, filters...), "post": create}
			paths["/"+area+"/"+kind+"/{id}"] = object{"get": operation("get", ref(name), id), "patch": update, "delete": operation("delete", ref(name), id)}
		}
	}
	return must.Get(json.Marshal(object{"openapi": "3.0.3", "info": object{"title": "Large", "version": "1"}, "paths": paths, "components": object{"schemas": schemas}}))
}
