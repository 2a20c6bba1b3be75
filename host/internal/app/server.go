package app

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/docs"
	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/docsite"
	"github.com/caphost/caphost/host/internal/httpapi"
	"github.com/caphost/caphost/host/internal/mcp"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/host/internal/web"
)

func (h *host) listen() (listener net.Listener, err error) {
	certificate, err := loadCertificate(h.first)
	if err != nil {
		return nil, err
	}
	h.certificate.Store(certificate)
	limit, _ := h.connections()
	listener, h.url, err = h.bind("server.listen", h.first.Server.Listen, limit)
	return listener, err
}

// bind listens, with TLS if the host has a certificate, and returns a URL by
// which this machine reaches the listener.
func (h *host) bind(setting, address string, connections int) (net.Listener, string, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, "", fmt.Errorf("%s is in use by another program; stop that, or change %s", address, setting)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", setting, err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	listener = h.upkeep.Listener(web.Limit(listener.(*net.TCPListener), connections, func(err error) {
		h.upkeep.Flash(upkeep.Connections, fmt.Errorf("%s: %w", setting, err))
	}))
	name, _, _ := net.SplitHostPort(address)
	if bound.IP.IsUnspecified() {
		name = "127.0.0.1"
	}
	address = net.JoinHostPort(name, strconv.Itoa(bound.Port))
	if h.certificate.Load() == nil {
		return listener, "http://" + address, nil
	}
	return tls.NewListener(listener, &tls.Config{
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return h.certificate.Load(), nil },
	}), "https://" + address, nil
}

// loadCertificate returns nil if cfg names none.
func loadCertificate(cfg *config.Config) (*tls.Certificate, error) {
	if cfg.Server.TLSCert == "" || cfg.Server.TLSKey == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(cfg.Server.TLSCert, cfg.Server.TLSKey)
	if err != nil {
		return nil, config.Problems{{Position: cfg.Where("server", "tls_cert"), Message: "server.tls_cert and tls_key: " + err.Error()}}
	}
	return &certificate, nil
}

func (h *host) newServer(handler http.Handler) *http.Server {
	server := &http.Server{
		ReadTimeout: web.ReadTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: h.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Not the server's WriteTimeout, since a reload can change call_timeout.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(web.ReadTimeout + h.config.Load().Server.CallTimeout + web.WriteTimeout))
			handler.ServeHTTP(w, r)
		}),
	}
	web.Attach(server)
	return server
}

// baseURL is where clients reach the host.
func (h *host) baseURL() string { return cmp.Or(h.config.Load().Server.PublicURL, h.url) }

// routes builds all that clients can reach, h.docs among it.
func (h *host) routes() http.Handler {
	auth := &access.Authenticator{
		Keys: h.keys, Token: h.oauth.Authenticate, Challenge: h.oauth.Challenge, Refused: h.meter.Unauthenticated, Log: h.log,
		Tenant: func(name string) *access.Tenant { return h.invoker.Snapshot().Tenants[name] },
	}
	api := &httpapi.API{Invoker: h.invoker, Auth: auth, Store: h.store, Log: h.log, Zone: h.first.Usage.Timezone, Version: h.Version, BaseURL: h.baseURL}
	tools := mcp.New(mcp.Host{Invoker: h.invoker, Auth: auth, Version: h.Version, Limits: func() mcp.Limits {
		cfg := h.config.Load()
		return mcp.Limits{ReplyWithin: cfg.Server.ReplyWithin, Retention: cfg.Ledger.Retention}
	}})
	v1 := http.NewServeMux()
	api.Register(v1)
	v1.Handle(mcp.Path, tools)
	v1.Handle(mcp.Path+"/{$}", tools)
	v1.HandleFunc("/", web.NotFound)

	h.docs = docsite.New(docsite.Host{
		Manual: docs.Manual, Version: h.Version, Log: h.log.Named("docs"),
		API: func() []byte { return api.OpenAPI(h.documented()) },
	})

	mux := http.NewServeMux()
	mux.Handle("/v1/", h.onceOpen(web.Origins(func() []string { return h.config.Load().Server.AllowedOrigins }, v1)))
	mux.Handle(docsite.Path, h.onceOpen(h.docs))
	mux.Handle(docsite.Path+"/{$}", h.onceOpen(h.docs))
	h.oauth.Register(mux)
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { sendState(w, true, "alive") })
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		state := h.readiness()
		sendState(w, state == ready, state)
	})
	mux.HandleFunc("/", web.NotFound)
	return web.Identify(mux)
}

// onceOpen holds requests during the first moments, when they would find no provider.
func (h *host) onceOpen(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !closed(h.open) {
			await(r.Context(), h.open)
		}
		next.ServeHTTP(w, r)
	})
}

const ready = "ready"

func (h *host) readiness() string {
	switch {
	case h.stopping.Load():
		return "stopping"
	case !closed(h.started):
		return "starting"
	case h.ledger.Unavailable():
		return "ledger_unavailable"
	}
	return ready
}

func sendState(w http.ResponseWriter, well bool, state string) {
	status := http.StatusOK
	if !well {
		status = http.StatusServiceUnavailable
	}
	web.Send(w, status, fmt.Appendf(nil, "{\"status\":%q}\n", state))
}

// documented returns the capabilities that may be shown without a key. Which
// providers they have is a tenant's business.
func (h *host) documented() []*catalog.Tool {
	var tools []*catalog.Tool
	current := h.invoker.Snapshot().Catalog
	for _, name := range h.config.Load().Docs.Capabilities {
		if capability := current.Capability(name); capability != nil {
			tools = append(tools, capability.Tool(nil))
		}
	}
	return tools
}

// configureDocs has the endpoint look afresh at its folder and at the API.
func (h *host) configureDocs() {
	h.mu.Lock() // The start must not undo a reload.
	defer h.mu.Unlock()
	cfg := h.config.Load()
	d := cfg.Docs
	h.docs.Configure(docsite.Options{
		Enabled: d.Enabled, Dir: d.Dir, Search: d.Search, AllowedOrigins: d.AllowedOrigins,
		RateLimit: d.RateLimit.Calls, RatePeriod: d.RateLimit.Per, TrustedProxies: cfg.Server.TrustedProxies,
	})
}
