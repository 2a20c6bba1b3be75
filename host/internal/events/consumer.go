package events

import (
	"context"
	"errors"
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
	firstWait = 200 * time.Millisecond
	// burstWait is about how long the relay takes to publish what it has gathered.
	burstWait = 20 * time.Millisecond
)

// Delivery is an event with its place in the outbox.
type Delivery struct {
	Receipt ledger.Receipt
	Event   *ledger.Event // not to be changed
}

// Consumer stores events. Store is given an event again until it has returned
// nil for it, and perhaps afterwards too. Given none, it fails only if its
// store is away.
type Consumer struct {
	Name  ledger.Consumer
	Store func(ctx context.Context, deliveries []Delivery) error
}

// run stores what is delivered. recent spares it decoding an event, unless that returns nil.
func (c Consumer) run(ctx context.Context, from jetstream.Consumer, recent func(id string) *ledger.Event, log hclog.Logger, board *upkeep.Board) error {
	report := func(err error) { board.Report(ctx, upkeep.Task(c.Name), err) }
	for ctx.Err() == nil {
		messages, err := fetch(ctx, from)
		if len(messages) == 0 && err == nil {
			report(nil)
			continue
		}
		deliveries := make([]Delivery, 0, len(messages))
		for _, m := range messages {
			receipt, ours := ledger.ParseReceipt(m.Headers().Get(receiptHeader))
			event := recent(m.Headers().Get(jetstream.MsgIDHeader))
			if event == nil {
				event = new(ledger.Event)
				ours = ours && json.Unmarshal(m.Data(), event) == nil
			}
			if ours {
				deliveries = append(deliveries, Delivery{receipt, event})
			} else {
				log.Warn("skipped a message that is no event of this ledger", "consumer", c.Name, "subject", m.Subject())
			}
		}
		if len(messages) > 0 && c.store(ctx, deliveries, report) {
			err = errors.Join(err, messages[len(messages)-1].Ack())
		}
		if err != nil {
			return fmt.Errorf("consuming for %s: %w", c.Name, err)
		}
	}
	return nil
}

// fetch waits a while for one message, and then takes those that came with it.
// A request that stayed open would wake the server and this process for each.
func fetch(ctx context.Context, from jetstream.Consumer) (messages []jetstream.Msg, _ error) {
	take := func(batch jetstream.MessageBatch, err error) error {
		if err != nil {
			return err
		}
		for m := range batch.Messages() {
			messages = append(messages, m)
		}
		return batch.Error()
	}
	err := take(from.Fetch(1, jetstream.FetchMaxWait(firstWait)))
	if err == nil && messages != nil {
		if first, _ := messages[0].Metadata(); first == nil || first.NumPending < batchSize {
			sleep(ctx, burstWait)
		}
		err = take(from.FetchNoWait(batchSize))
	}
	return messages, err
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
