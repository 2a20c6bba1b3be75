package main

import (
	"context"

	"github.com/caphost/caphost/sdk"
)

type Query struct {
	Name string `json:"name" doc:"Who to greet."`
}

type Greeting struct {
	Text string `json:"text" doc:"The greeting."`
}

func greet(_ context.Context, q Query) (Greeting, error) {
	return Greeting{Text: "Hello, " + q.Name + "!"}, nil
}

var plugin = sdk.New("greeter",
	sdk.Capability("greeter", "Greets someone by name.", greet, Query{Name: "Ada"}))

func main() { sdk.Serve(plugin) }
