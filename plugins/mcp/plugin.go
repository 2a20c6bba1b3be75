// Package mcp is the bundled plugin that offers the tools of someone else's MCP
// server, which it starts as a program or reaches over Streamable HTTP.
//
// Start at Plugin. The official client holds the conversation, in session.go.
// Beneath it, stdio.go and http.go pass all that a server sends through
// receive.go, which bounds it and keeps each answer's own bytes.
package mcp

import (
	"context"
	"encoding/json"
	"time"

	"github.com/caphost/caphost/sdk"
)

// relistEvery is for servers that do not say when their tools change.
const relistEvery = time.Minute

// Plugin returns the plugin.
func Plugin() sdk.Plugin {
	p := new(plugin)
	return sdk.New("mcp", sdk.Settings(p.configure), sdk.Raw(p.list, p.call))
}

type plugin struct {
	life     context.Context // has the process's own credentials
	settings settings
	setup    sdk.Setup
	sessions sessions
}

func (p *plugin) configure(ctx context.Context, setup sdk.Setup, s settings) (sdk.Limits, error) {
	if err := s.check(); err != nil {
		return sdk.Limits{}, err
	}
	p.life, p.settings, p.setup = ctx, s, setup
	if !setup.Shared {
		setup.Require(s.credentials()...)
	} else if names := s.lacking(ctx); len(names) > 0 {
		return sdk.Limits{}, sdk.InvalidArgument(s.templated(), "has {{%s}}, and with per_tenant = false that must be in the plugin block's own credentials", names[0])
	}
	if s.Command != nil {
		setup.PerTenant()
	}
	setup.AtStop(p.sessions.close)
	go func() {
		for range time.Tick(relistEvery) {
			setup.Relist()
		}
	}()
	return sdk.Limits{}, nil
}

// use runs an exchange in a tenant's session, or with no tenant in the process's own.
// An exchange that a dead session never sent is given to the next.
func (p *plugin) use(ctx context.Context, tenant string, exchange func(*session) *sdk.Error) error {
	if p.setup.Shared {
		tenant = ""
	}
	credentials := ctx
	if tenant == "" {
		credentials = p.life
	}
	target, err := p.settings.fill(credentials, p.setup, tenant)
	if err != nil {
		return err
	}
	changed := func() {}
	if tenant == "" {
		changed = p.setup.Relist
	}
	for again := false; ; again = true {
		s := p.sessions.acquire(tenant, target, changed)
		failure := s.await(ctx)
		if failure == nil {
			failure = exchange(s)
		}
		p.sessions.release(tenant, s)
		switch {
		case failure == nil:
			return nil
		case failure != errUnsent || again:
			return failure
		}
	}
}

func (p *plugin) call(ctx context.Context, tool string, arguments json.RawMessage) (result json.RawMessage, err error) {
	tenant := sdk.Call(ctx).Tenant
	if p.settings.Command != nil {
		tenant = "" // A process has one server, and the host has chosen the process.
	}
	err = p.use(ctx, tenant, func(s *session) *sdk.Error {
		if p.setup.Tenant != "" && p.settings.Command != nil && !sdk.Call(ctx).Action {
			if failure := s.checkQuery(ctx, tool); failure != nil {
				return failure
			}
		}
		answer, failure := s.call(ctx, tool, arguments)
		if failure == nil {
			result, failure = deliver(ctx, answer, s.secrets)
		}
		return failure
	})
	return result, err
}
