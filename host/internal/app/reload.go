package app

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/sdk/hosting"
)

// reloadOnChange takes reloads in turn until ctx ends.
func (h *host) reloadOnChange(ctx context.Context) {
	changed := make(chan struct{}, 1)
	if h.first.File != "" {
		defer background(func(ctx context.Context) {
			config.Watch(ctx, h.first.File, func() {
				select {
				case changed <- struct{}{}:
				default:
				}
			})
		})()
	}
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
	certificate, err := loadCertificate(h.first)
	if err != nil {
		return err
	}
	change := h.supervisor.Prepare(ctx, h.specs(cfg))
	failures := change.Failures()
	for name, err := range failures {
		if _, inFile := errors.AsType[*hosting.SettingsError](err); !inFile {
			delete(failures, name)
		}
	}
	if err := errors.Join(locate(cfg, failures), ctx.Err()); err != nil {
		change.Abort()
		return err
	}
	change.Commit()
	h.config.Store(cfg)
	h.publish()
	h.certificate.Store(certificate)
	h.configureDocs()
	h.log.SetLevel(hclog.LevelFromString(cfg.Log.Level))
	return nil
}
