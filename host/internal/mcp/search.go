package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/jsonrpc"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// This file is ?tools=search: a few fixed tools that find and call all the others.

const (
	findToolsName  = "find_tools"
	callQueryName  = "call_query"
	callActionName = "call_action"

	aboutSearch = "This server has more tools than it lists: find them with find_tools. "
	// maxNamed bounds the bytes of the providers that find_tools names.
	maxNamed = 200
)

type findQuery struct {
	Query string  `json:"query" doc:"A few words for what you want to do, such as: list open orders. Or a tool's name."`
	Limit float64 `json:"limit,omitempty" min:"1"`
}

type wrappedCall struct {
	Name      string         `json:"name" doc:"The tool's name, from find_tools."`
	Arguments jsontext.Value `json:"arguments,omitempty" doc:"Its arguments, as its input_schema describes them."`
}

var (
	findInput = func() *schema.Schema {
		input := ownInput[findQuery]()
		input.Property("query").MaxLength = new(catalog.MaxQuery)
		limit := input.Property("limit")
		limit.Type, limit.Description = schema.Integer, fmt.Sprintf("How many tools to give: %d by default, and at most %d.", catalog.DefaultFound, catalog.MaxFound)
		return input
	}()
	callQuery = &catalog.Tool{
		Name: callQueryName, Title: "Call a query", Effect: call.Query, Input: ownInput[wrappedCall](),
		Description: "Calls a tool from find_tools whose effect is query. It changes nothing, and refuses an action.",
	}
	callAction = &catalog.Tool{
		Name: callActionName, Title: "Call an action", Effect: call.Action, Destructive: true, Input: callQuery.Input,
		Description: "Calls a tool from find_tools whose effect is action, which changes something. " +
			"Its invocation_id goes within arguments. If no answer arrives, send the same call again with the same one.",
	}
)

// findTools names the caller's providers, since a model searches only for what it expects to be there.
func findTools(listing *catalog.Listing) *catalog.Tool {
	description := "Searches the tools that you can call, best first, by the words of their names and descriptions. If none fits, try other words."
	if names := strings.Join(listing.Providers, ", "); len(names) > maxNamed {
		description += " They come from: " + names[:strings.LastIndex(names[:maxNamed], " ")] + " and more."
	} else if names != "" {
		description += " They come from: " + names + "."
	}
	return &catalog.Tool{Name: findToolsName, Title: "Find tools", Effect: call.Query, Input: findInput, Description: description}
}

// searching is an exchange that was asked for ?tools=search.
type searching struct{ *exchange }

func (s searching) Offer() (instructions string, tasks bool) {
	instructions, tasks = s.exchange.Offer()
	return aboutSearch + instructions, tasks
}

// List has no output schemas: they would be most of it, and say nothing of any tool's result.
func (s searching) List() []byte {
	current, grants := s.catalog(), s.caller.Grants()
	listing := current.List(grants)
	tools := []*catalog.Tool{findTools(listing), callQuery}
	if listing.Actions {
		tools = append(tools, callAction)
	}
	if hasGetExecution(current, grants) {
		full := getExecutionTool()
		tools = append(tools, &catalog.Tool{Name: full.Name, Title: full.Title, Description: full.Description, Effect: full.Effect, Input: full.Input})
	}
	return join(tools, listed)
}

func (s searching) Call(ctx context.Context, dst []byte, c jsonrpc.Call) ([]byte, *jsonrpc.Error) {
	wrapper := callQuery
	switch c.Name {
	case findToolsName:
		return s.find(dst, c.Arguments), nil
	case callActionName:
		wrapper = callAction
	case callQueryName:
	default:
		return s.exchange.Call(ctx, dst, c)
	}
	inner, fault := readOwn[wrappedCall](wrapper.Input, c.Arguments)
	if fault != nil {
		fault.Message += `. All of the tool's own, invocation_id too, go within "arguments".`
	}
	if c.Name, c.Arguments = inner.Name, json.RawMessage(inner.Arguments); c.Arguments == nil {
		c.Arguments = []byte("{}")
	}
	reply, err := s.call(ctx, dst, c, wrapper.Effect, fault)
	if err != nil {
		err.Message = "no tool of that name is open to this key; search for one with " + findToolsName
		return s.appendError(dst, err), nil
	}
	return reply, nil
}

var found = &catalog.Form{Render: func(t *catalog.Tool) []byte {
	text, _ := json.Marshal(struct { // Schemas and strings always encode.
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Effect      call.Effect    `json:"effect"`
		Input       *schema.Schema `json:"input_schema"`
	}{t.Name, t.Description, t.Effect, t.Input})
	return text
}}

func (s searching) find(dst, arguments []byte) []byte {
	q, err := readOwn[findQuery](findInput, arguments)
	if err != nil {
		return s.appendError(dst, err)
	}
	tools := s.catalog().List(s.caller.Grants()).Find(q.Query, int(min(q.Limit, catalog.MaxFound)))
	dst = append(dst, structuredOpening...)
	return appendContent(fmt.Appendf(dst, `{"tools":%s}`, join(tools, found)), len(dst), nil)
}
