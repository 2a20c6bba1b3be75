// Command shop is a provider for tests of actions and long calls. Its actions
// go to the upstream in its settings, which is how a test counts their effects.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/upstream"
)

type settings struct {
	URL    string     `json:"url,omitempty" doc:"The upstream. Without one, an action only answers."`
	Secret sdk.Secret `json:"secret,omitempty" doc:"Sent to the upstream."`
}

type order struct {
	Order  string  `json:"order" doc:"Goes to the upstream, in the query."`
	Amount int     `json:"amount,omitempty" doc:"Any number."`
	Note   *string `json:"note,omitempty" doc:"Any text."`
	Do     string  `json:"do,omitempty" doc:"How to misbehave."`
	Bare   bool    `json:"bare,omitempty" doc:"Send no body."`
	Keyed  bool    `json:"keyed,omitempty" doc:"Send an Idempotency-Key."`
}

type receipt struct {
	Provider string `json:"provider" doc:"Who answered."`
	Note     string `json:"note" doc:"The note, or (absent) or (cleared)."`
	Grade    string `json:"grade" enum:"good" doc:"Anything else breaks the schema."`
}

type job struct {
	Name   string `json:"name,omitempty" doc:"Returned as it is."`
	Millis int    `json:"millis,omitempty" doc:"How long it takes."`
	Rows   *int64 `json:"rows" doc:"How many units to charge."`
	Do     string `json:"do,omitempty" doc:"reject, or for an action that is stopped: undo or finish."`
}

type report struct {
	Name string `json:"name" doc:"The job's name."`
}

type shop struct {
	settings
	sdk.Setup
}

func main() {
	s := new(shop)
	long := sdk.Policy{Timeout: 10 * time.Minute}
	sdk.Serve(sdk.New("shop",
		sdk.Settings(func(_ context.Context, setup sdk.Setup, given settings) (sdk.Limits, error) {
			s.settings, s.Setup = given, setup
			return sdk.Limits{}, nil
		}),
		sdk.Action("shop_refund", "Refunds an order.", s.refund, order{Order: "example"}),
		sdk.Action("shop_label", "Sets an order's label.", s.refund).With(sdk.Policy{Idempotent: true, Additive: true}),
		sdk.Action("shop_return", "Has a sibling refund an order.", s.delegate),
		sdk.Action("shop_restock", "Takes its time over an action.", work).With(long),
		sdk.Capability("shop_lookup", "Does what shop_refund does, but as a query.", s.refund, order{Order: "example"}),
		sdk.Capability("shop_peek", "Tries to have a sibling refund an order.", s.delegate),
		sdk.Capability("shop_report", "Takes its time over a query.", work).With(long),
		sdk.Capability("shop_export", "Costs a unit for each row, up to ten.", work).With(sdk.Policy{Units: 10, Metered: true}),
	))
}

func (s *shop) send(ctx context.Context, o order) error {
	if s.URL == "" {
		return nil
	}
	c := sdk.Call(ctx)
	request := upstream.Request{Method: http.MethodPost, URL: s.URL, Header: http.Header{"Authorization": {s.Secret.Reveal()}}, Query: url.Values{
		"order": {o.Order}, "provider": {s.Name}, "tenant": {c.Tenant}, "execution": {c.ExecutionID},
	}}
	if !o.Bare {
		request.Body, _ = json.Marshal(o)
	}
	if o.Keyed {
		request.Header.Set("Idempotency-Key", c.InvocationID)
	}
	response, err := new(upstream.Client).Do(ctx, request)
	if e, ok := errors.AsType[*sdk.Error](err); ok && e.Kind == sdk.KindRejected {
		e.Detail = map[string]string{"said": string(response.Body)}
	}
	return err
}

func (s *shop) refund(ctx context.Context, o order) (receipt, error) {
	r := receipt{Provider: s.Name, Note: *cmp.Or(o.Note, new("(absent)")), Grade: "good"}
	if sdk.Cleared(ctx, "note") {
		r.Note = "(cleared)"
	}
	switch o.Do {
	case "invalid":
		return r, sdk.InvalidArgument("order", "is not to this provider's liking")
	case "not_covered":
		return r, sdk.NotCovered("nothing is covered")
	}
	if err := s.send(ctx, o); err != nil {
		return r, err
	}
	switch o.Do {
	case "fail":
		return r, errors.New("private words")
	case "panic":
		panic("on request")
	case "timeout":
		<-ctx.Done()
		return r, ctx.Err()
	case "hang":
		select {}
	case "exit":
		os.Exit(3)
	case "broken":
		r.Grade = "bad"
	case "second_step":
		o.Order += "-refused"
		return r, s.send(ctx, o)
	}
	return r, nil
}

func (s *shop) delegate(ctx context.Context, o order) (receipt, error) {
	for o.Do == "hold" && ctx.Err() == nil {
		if _, err := os.Stat(filepath.Join(s.StateDir, "release-"+o.Order)); err == nil {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	r, err := sdk.CallSibling[receipt](ctx, "shop_refund", "", o)
	if err == nil && o.Do == "then_decline" {
		err = sdk.NotCovered("the rest is not covered")
	}
	return r, err
}

func work(ctx context.Context, j job) (report, error) {
	if j.Rows != nil {
		sdk.Charge(ctx, *j.Rows)
	}
	sdk.Progress(ctx, 1, 2, "half way")
	select {
	case <-time.After(time.Duration(j.Millis) * time.Millisecond):
	case <-ctx.Done():
		if j.Do != "finish" {
			return report{}, &sdk.Error{NotRun: j.Do == "undo", Cause: ctx.Err()}
		}
	}
	if j.Do == "reject" {
		return report{}, sdk.Rejected([]string{"no"}, "there is no such job")
	}
	return report{j.Name}, nil
}
