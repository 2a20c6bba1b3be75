package docsite

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/jsonrpc"
)

const instructions = "This server is read-only documentation. Call its tools in this order: " +
	"1. docs_list_platforms for the APIs, or docs_list_catalog for the tutorials. " +
	"2. docs_list_operations for a platform's operations. " +
	"3. docs_get_operation with an id from that list as opId. " +
	"4. docs_get_tutorial with the slug of a tutorial in the catalog. " +
	"Never make up a path or an operation id that no list showed. Pass locale en-US for English."

type tool struct {
	name, title, description string
	fields                   []field // beside locale
	// run returns a result for JSON, or an error whose text is for the model.
	run func(request) (any, error)
}

var (
	localeField   = field{"locale", false, "string", "zh-CN (the default) or en-US."}
	limitField    = field{"limit", false, "integer", "How many items to return: 20 by default, at most 50."}
	offsetField   = field{"offset", false, "integer", "How many items to skip. While has_more is true, add count to it."}
	platformField = field{"platform", true, "string", "A platform from docs_list_platforms."}
)

// allTools ends with the one that docs.search adds.
var allTools = []tool{
	{
		"docs_list_catalog", "List the documentation",
		"Lists the groups, tutorials and API platforms in reading order. Read an item of type tutorial by giving its slug to docs_get_tutorial.",
		[]field{limitField, offsetField}, listCatalog,
	},
	{
		"docs_list_platforms", "List the APIs",
		"Lists the documented APIs. Give a platform to docs_list_operations next.",
		[]field{limitField, offsetField}, listPlatforms,
	},
	{
		"docs_get_tutorial", "Read a tutorial",
		"Returns a tutorial as Markdown, 20 KiB at a time.",
		[]field{
			{"slug", true, "string", "The slug of a tutorial in docs_list_catalog."},
			{"offset", false, "integer", "The byte to read on from: next_offset of a truncated result."},
		},
		getTutorial,
	},
	{
		"docs_list_operations", "List an API's operations",
		"Lists a platform's operations. Give an id to docs_get_operation for its parameters and responses.",
		[]field{
			platformField,
			{"tag", false, "string", "Only operations with this tag."},
			{"query", false, "string", "Only operations whose id, method, path, summary, description or tags contain all these words."},
			limitField, offsetField,
		},
		listOperations,
	},
	{
		"docs_get_operation", "Read an API operation",
		"Returns an operation's servers, parameters, request body and responses, with examples. " +
			"What is recursive or does not fit is left as a $ref: call again with ref to read it.",
		[]field{
			platformField,
			{"opId", true, "string", "An id from docs_list_operations."},
			{"ref", false, "string", "A $ref left in this operation, exactly as shown, to read in place of the operation."},
		},
		getOperation,
	},
	{
		"docs_search", "Search the documentation",
		"Finds tutorials and API operations for a question in Chinese or English, best first. " +
			"Read a hit with docs_get_tutorial (its slug) or docs_get_operation (its platform, and its id as opId), in its locale.",
		[]field{
			{"query", true, "string", "Keywords or a question."},
			{"platform", false, "string", "Only this platform's operations."},
			limitField, offsetField,
		},
		searchDocs,
	},
}

func (t tool) definition() any {
	type schema struct {
		Type       string           `json:"type"`
		Properties map[string]field `json:"properties"`
		Required   []string         `json:"required,omitempty"`
	}
	input := schema{Type: "object", Properties: map[string]field{"locale": localeField}}
	for _, f := range t.fields {
		if input.Properties[f.Name] = f; f.Required {
			input.Required = append(input.Required, f.Name)
		}
	}
	return struct {
		Name        string          `json:"name"`
		Title       string          `json:"title"`
		Description string          `json:"description"`
		InputSchema schema          `json:"inputSchema"`
		Annotations map[string]bool `json:"annotations"`
	}{t.name, t.title, t.description, input, map[string]bool{"readOnlyHint": true, "destructiveHint": false, "openWorldHint": false}}
}

// toolbox is the tools as one request sees them.
type toolbox struct {
	library *library
	host    string
	search  bool
}

func (b *toolbox) tools() []tool {
	if b.search {
		return allTools
	}
	return allTools[:len(allTools)-1]
}

func (b *toolbox) List() []byte {
	var definitions []any
	for _, t := range b.tools() {
		definitions = append(definitions, t.definition())
	}
	return encode(definitions)
}

func (b *toolbox) Call(_ context.Context, dst []byte, call jsonrpc.Call) ([]byte, *jsonrpc.Error) {
	i := slices.IndexFunc(b.tools(), func(t tool) bool { return t.name == call.Name })
	if i < 0 {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %.64q; see tools/list", call.Name)}
	}
	var result any
	args, err := parseArguments(call.Arguments, allTools[i].fields)
	if err == nil {
		edition := b.library.current()
		result, err = allTools[i].run(request{args, edition, edition.site.View(args.locale, b.host), b.host})
	}
	dst = append(dst, `"content":[{"type":"text","text":`...)
	if err != nil {
		return append(jsonrpc.AppendString(dst, err.Error()), `}],"isError":true`...), nil
	}
	return append(jsonrpc.AppendString(dst, encode(result)), "}]"...), nil
}

// encode writes this package's own results, which always have a JSON form.
func encode(result any) []byte {
	if view, ok := result.(jsontext.Value); ok {
		return view
	}
	text, err := json.Marshal(result, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err)
	}
	return text
}
