package sdktest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting/conform"
	"github.com/caphost/caphost/sdk/protocol"
)

// Option adjusts [Check] or [Start].
type Option struct {
	apply func(*conform.Plan) error
}

// Settings gives the plugin what an operator would write in its settings
// block. Secrets and durations are strings.
func Settings(values map[string]any) Option {
	return Option{func(plan *conform.Plan) (err error) {
		if len(values) > 0 {
			plan.Settings, err = json.Marshal(values)
		}
		return err
	}}
}

// Credentials gives the plugin what an operator would write in a tenant's
// credentials block, and in the plugin's own.
func Credentials(values map[string]string) Option {
	return Option{func(plan *conform.Plan) error {
		plan.Credentials = values
		return nil
	}}
}

// Example adds a call that should succeed to the plugin's own examples. The
// arguments are a struct, a map or a [json.RawMessage]. An action is run once.
func Example(capability string, arguments any) Option {
	return Option{func(plan *conform.Plan) error {
		call, err := newCall(capability, arguments)
		plan.Examples = append(plan.Examples, call)
		return err
	}}
}

// Slow adds a call that cannot finish, such as one that your test server never
// answers. The plugin must give it up at its deadline, and survive its
// cancellation. Without one, those checks have only the examples to go on.
// An action is run once, for the deadline.
func Slow(capability string, arguments any) Option {
	return Option{func(plan *conform.Plan) error {
		call, err := newCall(capability, arguments)
		plan.Slow = append(plan.Slow, call)
		return err
	}}
}

// RunActions has [Check] run the plugin's own examples of its actions, once
// each. They really act, so point the plugin at a test server.
func RunActions() Option {
	return Option{func(plan *conform.Plan) error {
		plan.RunActions = true
		return nil
	}}
}

// Unpaced ignores the plugin's declared rate, for when its upstream is a test
// server.
func Unpaced() Option {
	return Option{func(plan *conform.Plan) error {
		plan.Unpaced = true
		return nil
	}}
}

// Sibling stands in for a provider that the plugin calls through
// [sdk.CallSibling]. fn runs in the test's process, concurrently.
func Sibling[In, Out any](capability, provider string, fn func(context.Context, In) (Out, error)) Option {
	run := func(ctx context.Context, arguments []byte) ([]byte, error) {
		var in In
		if err := json.Unmarshal(arguments, &in); err != nil {
			return nil, err
		}
		out, err := fn(ctx, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
	answer := func(ctx context.Context, arguments []byte) *protocol.CallResponse {
		result, err := run(ctx, arguments)
		if err == nil {
			return &protocol.CallResponse{Result: result}
		}
		failure := &protocol.Failure{Code: string(sdk.KindFailed)}
		if e, ok := errors.AsType[*sdk.Error](err); ok && e.Kind != "" {
			failure = &protocol.Failure{
				Code: string(e.Kind), Message: []byte(e.Message), RetryAfterMs: protocol.Millis(e.RetryAfter),
				NotRun: e.NotRun, Partial: e.Partial,
			}
			failure.Detail = detailOf(e)
		}
		return &protocol.CallResponse{Failure: failure}
	}
	return Option{func(plan *conform.Plan) error {
		plan.Siblings = append(plan.Siblings, conform.Sibling{Capability: capability, Provider: provider, Answer: answer})
		return nil
	}}
}

func newCall(capability string, arguments any) (conform.Call, error) {
	text, err := json.Marshal(arguments)
	if err != nil {
		return conform.Call{}, fmt.Errorf("encoding the arguments for %s: %w", capability, err)
	}
	kind := reflect.Indirect(reflect.ValueOf(arguments)).Kind()
	return conform.Call{Capability: capability, Arguments: text, FromStruct: kind == reflect.Struct || string(text) == "null"}, nil
}

// detailOf returns an error's detail as a host passes it on, or nil.
func detailOf(e *sdk.Error) []byte {
	detail := e.Detail
	if text, ok := detail.([]byte); ok {
		if len(text) == 0 || json.Valid(text) {
			return text
		}
		detail = string(text)
	}
	if detail == nil {
		return nil
	}
	text, _ := json.Marshal(detail) // As in a plugin, the rejection matters more.
	return text
}
