package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting"
)

// startTimeout is how long a reload, or readiness, waits for a plugin. It is above
// the limit on a handshake, and far below that on a listing, which may download a server.
const startTimeout = 25 * time.Second

// reloadOnChange takes reloads in turn until ctx ends.
func (h *host) reloadOnChange(ctx context.Context) {
	changed := make(chan struct{}, 1)
	notify := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	defer background(func(ctx context.Context) { h.first.Watch(ctx, notify) })()
	defer background(func(ctx context.Context) { h.supervisor.Watch(ctx, notify) })()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-h.Reload:
		}
		err := h.reload(ctx)
		needsRestart := config.NeedsRestart(h.first, h.config.Load())
		var problem string
		switch {
		case err != nil:
			problem = err.Error()
			h.log.Error("the configuration was not reloaded, and nothing has changed", "reason", problem)
		case needsRestart != nil:
			h.log.Warn("reloaded the configuration, but for settings that need a restart", "settings", strings.Join(needsRestart, ", "))
		default:
			h.log.Info("reloaded the configuration")
		}
		h.mu.Lock()
		h.reloads.Reloads++
		h.reloads.Problem, h.reloads.NeedsRestart = problem, needsRestart
		h.mu.Unlock()
	}
}

// reload starts what is new beside what is serving, and switches only if the
// file has no mistake. A plugin that fails for a reason of its own is no
// mistake in the file: its old process serves on, and the rest takes effect.
func (h *host) reload(ctx context.Context) error {
	cfg, err := h.Load()
	if err != nil {
		return err
	}
	// At a start these would mean the built-in copy, and a host with nothing.
	// Here they are far more likely an editor or a deployment half-way through.
	if file := h.config.Load().File; file != "" && (cfg.File == "" || cfg.Blank()) {
		return fmt.Errorf("%s is missing or blank", file)
	}
	certificate, err := loadCertificate(cfg)
	if err != nil {
		return err
	}
	preparing, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	change := h.supervisor.Prepare(preparing, h.specs(cfg))
	failures := change.Failures()
	for name, err := range failures {
		if _, inFile := errors.AsType[*hosting.SettingsError](err); !inFile {
			delete(failures, name)
		}
	}
	if err = ctx.Err(); len(failures) > 0 {
		err = locate(cfg, failures)
	}
	if err != nil {
		change.Abort()
		return err
	}
	h.switchTo(cfg, change)
	if cfg.Server.TLSCert == h.first.Server.TLSCert && cfg.Server.TLSKey == h.first.Server.TLSKey {
		h.certificate.Store(certificate)
	}
	h.configureDocs()
	h.configureSignIns()
	h.log.SetLevel(hclog.LevelFromString(cfg.Log.Level))
	return nil
}

// switchTo changes the plugins and the configuration in one snapshot. One made
// in between would pair the old configuration with the new plugins.
func (h *host) switchTo(cfg *config.Config, change *supervisor.Change) {
	h.mu.Lock()
	h.switching = true
	h.mu.Unlock()
	change.Commit()
	h.mu.Lock()
	h.config.Store(cfg)
	h.switching = false
	h.mu.Unlock()
	h.publish()
}
