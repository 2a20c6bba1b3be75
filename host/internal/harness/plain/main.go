// Command plain is a second provider for tests. Its "echo" takes fewer options
// than the fixture's, and its other tools are those that MCP's conformance
// scenarios call by name.
package main

import (
	"context"

	"github.com/caphost/caphost/sdk"
)

type request struct {
	Text string `json:"text,omitempty" doc:"Returned as it is."`
}

type reply struct {
	Text     string   `json:"text" doc:"The request's text."`
	Provider string   `json:"provider" doc:"Who answered."`
	Label    string   `json:"label" doc:"Always empty."`
	Children []string `json:"children" doc:"Always empty."`
	Grade    string   `json:"grade" enum:"good" doc:"Always good."`
}

func echo(_ context.Context, q request) (reply, error) {
	return reply{Text: q.Text, Provider: "plain", Grade: "good"}, nil
}

func refuse(context.Context, request) (reply, error) {
	return reply{}, sdk.NotCovered("this tool always fails")
}

func main() {
	sdk.Serve(sdk.New("plain",
		sdk.Capability("echo", "Returns its text.", echo),
		sdk.Capability("test_simple_text", "Returns its text.", echo),
		sdk.Capability("test_error_handling", "Always fails.", refuse),
	))
}
