package app

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/events"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/host/internal/usage"
)

func busOptions(cfg *config.Config, s *store.Store, log hclog.Logger, board *upkeep.Board, consumers ...ledger.Consumer) events.Options {
	n := cfg.NATS
	opts := events.Options{
		Log: log.Named("events"), Upkeep: board, LedgerID: s.ID(), MaxAge: n.MaxAge, MaxBytes: n.MaxBytes, Replicas: n.Replicas,
		URL: n.URL, Token: n.Token, Credentials: n.Credentials, TLSCA: n.TLSCA, TLSCert: n.TLSCert, TLSKey: n.TLSKey,
	}
	for _, name := range consumers {
		consumer := audit.Consumer(s)
		if name == ledger.UsageConsumer {
			consumer = usage.Consumer(s, cfg.Usage.Timezone)
		}
		opts.Consumers = append(opts.Consumers, consumer)
	}
	return opts
}

func (h *host) busOptions() events.Options {
	var consumers []ledger.Consumer
	if h.first.NATS.Consumers {
		consumers = []ledger.Consumer{ledger.UsageConsumer, ledger.AuditConsumer}
	}
	opts := busOptions(h.first, h.store, h.log, h.upkeep, consumers...)
	opts.Dir, opts.Listen = filepath.Join(h.first.DataDir, "nats"), h.first.NATS.Listen
	opts.MaxBytes = h.streamBytes()
	opts.Relay = &events.Relay{Outbox: h.store, Ledger: h.ledger}
	return opts
}

// delivered reports whether this host has done what it can for its own events.
func (h *host) delivered(ctx context.Context) bool {
	if h.bus.Problem() != nil || h.ledger.Unavailable() {
		return true
	}
	b, err := h.store.BacklogOf(ctx, h.ledger.Boot())
	return err == nil && b.Unsent == 0 && (!h.first.NATS.Consumers || b.Usage+b.Audit == 0)
}

// Consume runs one consumer until ctx ends. Without nats.url, it reads from
// the server that is embedded in the host on the same data folder.
func Consume(ctx context.Context, cfg *config.Config, s *store.Store, consumer ledger.Consumer, log hclog.Logger) error {
	opts := busOptions(cfg, s, log, upkeep.New(log), consumer)
	opts.Dial = control.Client{DataDir: cfg.DataDir}.NATS
	bus := events.New(opts)
	defer background(bus.Run)()
	await(ctx, bus.Tried())
	if err := bus.Problem(); errors.Is(err, events.ErrRefused) {
		return err
	}
	log.Info("consuming", "consumer", consumer)
	<-ctx.Done()
	return nil
}
