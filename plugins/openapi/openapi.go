// Package openapi is the connector that serves a REST API's operations as
// capabilities, from its OpenAPI or Swagger document.
//
// tools.go turns the document into a listing, and run in this file follows a call.
package openapi

import (
	"context"
	"encoding/json"
	"io"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/budget"
	"github.com/caphost/caphost/sdk/upstream"
)

// Plugin returns the connector.
func Plugin() sdk.Plugin {
	p := new(plugin)
	return sdk.New("openapi", sdk.Settings(p.configure), sdk.Raw(p.list, p.run))
}

type plugin struct {
	settings
	setup    sdk.Setup
	baseURL  *url.URL // nil unless it is set
	accounts accounts

	reading sync.Mutex
	api     atomic.Pointer[api]
}

// api is what a call needs of the document.
type api struct {
	base       *url.URL
	operations map[string]*operation // by origin
}

func (p *plugin) configure(ctx context.Context, setup sdk.Setup, s settings) (_ sdk.Limits, err error) {
	p.settings, p.setup = s, setup
	if s.BaseURL != "" {
		if p.baseURL, err = parseBase(s.BaseURL); err != nil {
			return sdk.Limits{}, sdk.InvalidArgument("base_url", "%v", err)
		}
	}
	if err := s.check(); err != nil {
		return sdk.Limits{}, err
	}
	p.accounts.settings, p.accounts.needs = &p.settings, s.placeholders()
	setup.Require(p.accounts.needs...)
	if isURL(string(s.Document)) {
		go refresh(ctx, setup)
	}
	return sdk.Limits{}, nil
}

func (p *plugin) list(ctx context.Context) (sdk.Listing, error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	return p.read(ctx)
}

// current reads the document first in a tenant's own process, which is never asked to list.
func (p *plugin) current(ctx context.Context) (*api, error) {
	if p.api.Load() == nil {
		p.reading.Lock()
		defer p.reading.Unlock()
		if p.api.Load() == nil {
			if _, err := p.read(ctx); err != nil {
				return nil, &sdk.Error{Message: "the API's document could not be read; the operator's log says why", Cause: err, NotRun: true}
			}
		}
	}
	return p.api.Load(), nil
}

func (p *plugin) run(ctx context.Context, origin string, arguments json.RawMessage) (json.RawMessage, error) {
	api, err := p.current(ctx)
	if err != nil {
		return nil, err
	}
	op := api.operations[origin]
	if op == nil {
		return nil, sdk.NotCovered("the API's document no longer has this operation; list the tools again")
	}
	args, err := parse(arguments)
	if err != nil {
		return nil, err
	}
	request, err := op.request(api.base, args, &p.settings)
	if err != nil {
		return nil, err
	}
	account := p.accounts.of(ctx)
	access, err := account.access(ctx)
	if err != nil {
		return nil, err
	}
	access.addTo(request.Header)
	if call := sdk.Call(ctx); call.Action && p.IdempotencyHeader != "" {
		request.Header.Set(p.IdempotencyHeader, idempotencyKey(call))
	}

	client := upstream.Client{Name: "the API", Query: access.query, Within: api.base, Through: func(body io.Reader) io.Reader {
		return budget.Pace(ctx, sdk.Call(ctx).Tenant, body) // It keeps its place until the host has the result.
	}}
	response, err := client.Do(ctx, request)
	if err != nil && !op.expects(response.Status) {
		account.refused(access, response.Status)
		return nil, failure(err, response, access.redactor)
	}
	return op.result(ctx, response, args.Get(selectArgument), access.redactor)
}
