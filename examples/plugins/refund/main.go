// Refund wraps a shop's web API in two actions: a refund, and a long one whose
// units vary. The API is an invented one: main_test.go has a server that speaks it.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/upstream"
)

type Settings struct {
	BaseURL string     `json:"base_url" format:"uri" doc:"The shop's scheme and host."`
	APIKey  sdk.Secret `json:"api_key" doc:"A key that may issue refunds."`
}

type Request struct {
	Order string `json:"order" min:"1" max:"64" doc:"The order's number."`
	Cents int    `json:"cents" min:"1" doc:"How much to pay back, in cents."`
}

type Refund struct {
	ID string `json:"id" doc:"The shop's id for the refund."`
}

type shop struct {
	url    string
	client upstream.Client
}

func (s *shop) configure(_ context.Context, _ sdk.Setup, settings Settings) (sdk.Limits, error) {
	address, err := url.JoinPath(settings.BaseURL, "refunds")
	if err != nil {
		return sdk.Limits{}, sdk.InvalidArgument("base_url", "must be a URL")
	}
	s.url = address
	s.client = upstream.Client{
		Name:   "the shop",
		Header: http.Header{"Authorization": {"Bearer " + settings.APIKey.Reveal()}, "Content-Type": {"application/json"}},
	}
	return sdk.Limits{Timeout: 20 * time.Second}, nil
}

func (s *shop) refund(ctx context.Context, r Request) (Refund, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return Refund{}, &sdk.Error{NotRun: true, Cause: err}
	}
	var refund Refund
	response, err := s.client.JSON(ctx, upstream.Request{
		Method: http.MethodPost, URL: s.url, Body: body,
		Header: http.Header{"Idempotency-Key": {idempotencyKey(ctx, r.Order)}},
	}, &refund)
	if e, ok := errors.AsType[*sdk.Error](err); ok && e.Kind == sdk.KindRejected {
		return Refund{}, sdk.Rejected(response.Body, "the shop refused to refund order %s; the detail says why", r.Order)
	}
	if err == nil && refund.ID == "" {
		err = s.client.Unexpected("it has no refund id")
	}
	return refund, err
}

// idempotencyKey is the same whenever this call refunds this order. An
// invocation id is unique only within its tenant.
func idempotencyKey(ctx context.Context, order string) string {
	call := sdk.Call(ctx)
	return fmt.Sprintf(`"%x"`, sha256.Sum256(fmt.Appendf(nil, "%q %q %q", call.Tenant, call.InvocationID, order)))
}

// Neither action asks for approval: which refunds need a person is for the operator to say.
func plugin() sdk.Plugin {
	s := new(shop)
	batch := Batch{[]Request{{Order: "A-2", Cents: 500}, {Order: "A-3", Cents: 120}}}
	return sdk.New("shop",
		sdk.Settings(s.configure),
		sdk.Action("shop_refund", "Pays back some or all of an order.", s.refund, Request{Order: "A-1", Cents: 500}),
		sdk.Action("shop_refund_batch", "Pays back many orders, in the order given.", s.refundBatch, batch).
			With(sdk.Policy{Timeout: 30 * time.Minute, Units: 100, Metered: true}),
	)
}

func main() { sdk.Serve(plugin()) }
