package events

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/upkeep"
)

const (
	batchSize = 512
	batchWait = 200 * time.Millisecond
)

// Delivery is an event with its place in the outbox.
type Delivery struct {
	Receipt ledger.Receipt
	Event   ledger.Event
}

// Consumer stores events. Store is given an event again until it has returned
// nil for it, and perhaps afterwards too. Given none, it fails only if its
// store is away.
type Consumer struct {
	Name  ledger.Consumer
	Store func(ctx context.Context, deliveries []Delivery) error
}

func (c Consumer) run(ctx context.Context, from jetstream.Consumer, log hclog.Logger, board *upkeep.Board) error {
	report := func(err error) { board.Report(ctx, upkeep.Task(c.Name), err) }
	deliveries := make([]Delivery, 0, batchSize)
	for ctx.Err() == nil {
		batch, err := from.Fetch(batchSize, jetstream.FetchMaxWait(batchWait))
		if err != nil {
			return fmt.Errorf("fetching for %s: %w", c.Name, err)
		}
		var last jetstream.Msg
		deliveries = deliveries[:0]
		for last = range batch.Messages() {
			receipt, ours := ledger.ParseReceipt(last.Headers().Get(receiptHeader))
			deliveries = append(deliveries, Delivery{Receipt: receipt})
			if err := json.Unmarshal(last.Data(), &deliveries[len(deliveries)-1].Event); err != nil || !ours {
				deliveries = deliveries[:len(deliveries)-1]
				log.Warn("skipped a message that is no event of this ledger", "consumer", c.Name, "subject", last.Subject())
			}
		}
		if last == nil {
			report(nil)
		} else if c.store(ctx, deliveries, report) {
			err = last.Ack()
		}
		if err == nil {
			err = batch.Error()
		}
		if err != nil {
			return fmt.Errorf("consuming for %s: %w", c.Name, err)
		}
	}
	return nil
}

// store reports whether the deliveries were dealt with before ctx ended.
func (c Consumer) store(ctx context.Context, deliveries []Delivery, report func(error)) bool {
	try := func(some []Delivery) error {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		return c.Store(ctx, some)
	}
	for tries := 0; ; tries++ {
		err := try(deliveries)
		if report(err); err == nil {
			return true
		}
		if tries > 0 && try(nil) == nil {
			// The store is there, so it refuses some event. That one stays in
			// the outbox, to be sent again, and holds up no other.
			for i := range deliveries {
				if err := try(deliveries[i : i+1]); ctx.Err() != nil {
					return false
				} else if err != nil {
					report(fmt.Errorf("the ledger refuses the event %s: %w", deliveries[i].Event.ID, err))
				}
			}
			return true
		}
		if !sleep(ctx, poll) {
			return false
		}
	}
}
