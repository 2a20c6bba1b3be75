package rest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Object is a piece of an OpenAPI document.
type Object = map[string]any

// Operation describes a route that answers 200 or an error.
func Operation[S *schema.Schema | Object](id, tag, summary, description string, success S) Object {
	return Object{"operationId": id, "tags": []string{tag}, "summary": summary, "description": description, "responses": Object{
		"200":     Object{"description": "Success.", "content": Content(success)},
		"default": Object{"$ref": "#/components/responses/Error"},
	}}
}

// Content describes a body of JSON.
func Content[S *schema.Schema | Object](s S) Object {
	return Object{"application/json": Object{"schema": s}}
}

// Envelope describes a reply with its data.
func Envelope[S *schema.Schema | Object](data S) Object {
	return Object{"type": schema.Object, "required": []string{"data", "request_id"}, "properties": Object{"data": data, "request_id": Object{"type": schema.String}}}
}

// Parameter describes one in the query, or in the path.
func Parameter(name, description string, inPath bool) Object {
	in, valueType := "query", schema.String
	if inPath {
		in = "path"
	}
	if name == "limit" {
		valueType = schema.Integer
	}
	return Object{"name": name, "in": in, "required": inPath, "description": description, "schema": Object{"type": valueType}}
}

// ErrorResponse describes the failures that have these codes and statuses.
func ErrorResponse(statuses map[call.Code]int) Object {
	var codes []string
	for _, code := range slices.Sorted(maps.Keys(statuses)) {
		codes = append(codes, fmt.Sprintf("%s (%d)", code, statuses[code]))
	}
	return Object{
		"description": "A failure. Its error_code, with its status, is one of: " + strings.Join(codes, ", ") + ".",
		"content":     Content(catalog.SchemaOf[call.Error]()),
	}
}

// ParameterDocs describes ListParameters and UsageParameters. It must not be changed.
var ParameterDocs = map[string]string{
	"capability": "Only this capability.",
	"provider":   "Only this provider.",
	"status":     "running, succeeded, failed or unknown. In the call log, also refused or an error code.",
	"since":      "From this RFC 3339 time, or the start of this date.",
	"until":      "Before this RFC 3339 time, or through the end of this date.",
	"cursor":     "The next_cursor of the page before.",
	"group_by":   "key or subject, to split each row by that.",
	"format":     "json, the default, or csv.",
	"limit":      fmt.Sprintf("Items on a page: %d by default, and at most %d.", DefaultLimit, MaxLimit),
}
