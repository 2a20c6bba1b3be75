package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/upkeep"
)

const (
	// linger lets events gather, so that they are read and marked in bulk.
	linger = 50 * time.Millisecond
	// poll finds what other processes wrote, and what dead hosts left.
	poll = 500 * time.Millisecond
	// resendAfter is how long a sent event may go unstored before the relay
	// asks whether it was lost.
	resendAfter = 2 * time.Second

	parcelsAtOnce     = 256
	maxUnacknowledged = parcelsAtOnce * ledger.ParcelSize
	storeTimeout      = 30 * time.Second
)

// Outbox is the ledger's store, as the relay sees it. A boot relays its own
// parcels and those of dead boots.
type Outbox interface {
	// Unsent returns the oldest parcels that have never been published.
	Unsent(ctx context.Context, boot string, limit int) ([]ledger.Parcel, error)
	// Missed returns parcels that a consumer still awaits, and will not get.
	Missed(ctx context.Context, boot string, p ledger.Progress, sentBefore time.Time, limit int) ([]ledger.Parcel, error)
	// Sent notes where in the stream each parcel ends.
	Sent(ctx context.Context, streamSeqs map[string]int64) error
}

// Relay publishes the outbox.
type Relay struct {
	Outbox Outbox
	Ledger *ledger.Ledger
}

// storeError is a failure that a new NATS session would not cure.
type storeError struct{ error }

func (r *Relay) run(ctx context.Context, s *stream, board *upkeep.Board) error {
	checked := time.Now()
	for {
		more, err := r.send(ctx, s, func(ctx context.Context) ([]ledger.Parcel, error) {
			return r.Outbox.Unsent(ctx, r.Ledger.Boot(), parcelsAtOnce)
		})
		if err == nil && time.Since(checked) > resendAfter/2 {
			var again bool
			if again, err = r.resend(ctx, s); !again {
				checked = time.Now()
			}
			more = more || again
		}
		if _, inStore := errors.AsType[storeError](err); inStore {
			board.Report(ctx, upkeep.Relay, err)
			sleep(ctx, poll)
		} else if err != nil {
			return err
		} else {
			board.Report(ctx, upkeep.Relay, nil)
		}
		if more {
			continue
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(poll):
		case <-r.Ledger.Written():
			sleep(ctx, linger)
		}
	}
}

func (r *Relay) resend(ctx context.Context, s *stream) (more bool, err error) {
	sentBefore := time.Now().Add(-resendAfter)
	progress, err := s.progress(ctx)
	if err != nil {
		return false, fmt.Errorf("asking how far the consumers are: %w", err)
	}
	return r.send(ctx, s, func(ctx context.Context) ([]ledger.Parcel, error) {
		return r.Outbox.Missed(ctx, r.Ledger.Boot(), progress, sentBefore, parcelsAtOnce)
	})
}

// send publishes the parcels that read finds, and reports whether there may be more.
func (r *Relay) send(ctx context.Context, s *stream, read func(context.Context) ([]ledger.Parcel, error)) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	parcels, err := read(ctx)
	if err != nil {
		return false, storeError{err}
	}
	if len(parcels) == 0 {
		return false, nil
	}
	streamSeqs, err := s.publish(ctx, parcels)
	if err != nil {
		return false, fmt.Errorf("publishing: %w", err)
	}
	if err := r.Outbox.Sent(ctx, streamSeqs); err != nil {
		return false, storeError{err}
	}
	return len(parcels) == parcelsAtOnce, nil
}
