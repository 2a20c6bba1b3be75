// Command guarded is a provider with a query whose author wants each call approved.
package main

import (
	"context"

	"github.com/caphost/caphost/sdk"
)

func answer(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil }

func main() {
	sdk.Serve(sdk.New("guarded",
		sdk.Capability("open", "Anyone may call it.", answer),
		sdk.Capability("guarded", "A person approves each call.", answer).With(sdk.Policy{Approval: true}),
	))
}
