package events

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/ledger"
)

const (
	streamName  = "CAPHOST"
	allSubjects = "caphost.>"
	ownerKey    = "caphost.ledger"
	// receiptHeader tells our consumers which message of the outbox this is.
	receiptHeader = "Caphost-Receipt"

	requestTimeout = 5 * time.Second
	// duplicateWindow is short because the server keeps each id in memory for
	// that long, and drops a resent event inside it even if the first is gone.
	duplicateWindow = 3 * time.Second
	ackWait         = 5 * time.Second
)

// stream is the CAPHOST stream with its two durable consumers.
type stream struct {
	js        jetstream.JetStream
	stream    jetstream.Stream
	consumers map[ledger.Consumer]jetstream.Consumer

	// alone is whether this process is the only one that publishes. end is then
	// the stream's last sequence number. Only the relay uses them.
	alone bool
	end   int64
}

func durableName(c ledger.Consumer) string { return "caphost-" + string(c) }

// openStream creates or updates the stream, unless it is another ledger's.
func (b *Bus) openStream(ctx context.Context, js jetstream.JetStream) (*stream, error) {
	want := jetstream.StreamConfig{
		Name: streamName, Subjects: []string{allSubjects}, Storage: jetstream.FileStorage,
		MaxAge: b.MaxAge, MaxBytes: b.MaxBytes, Replicas: max(b.Replicas, 1),
		Duplicates: duplicateWindow, Metadata: map[string]string{ownerKey: b.LedgerID},
	}
	if b.MaxAge > 0 {
		want.Duplicates = min(duplicateWindow, b.MaxAge)
	}
	found, err := js.Stream(ctx, streamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		found, err = js.CreateStream(ctx, want)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the stream %s: %w", streamName, err)
	}
	have := found.CachedInfo().Config
	if have.Metadata[ownerKey] != b.LedgerID {
		return nil, fmt.Errorf("%w: the stream %s belongs to another ledger; use another NATS account, or delete that stream (for the embedded server, the data folder's nats folder)", ErrRefused, streamName)
	}
	if b.Relay != nil && (have.MaxAge != want.MaxAge || have.MaxBytes != want.MaxBytes || have.Replicas != want.Replicas) {
		if found, err = js.UpdateStream(ctx, want); err != nil {
			return nil, fmt.Errorf("updating the stream %s: %w", streamName, err)
		}
	}
	s := &stream{js: js, stream: found, consumers: map[ledger.Consumer]jetstream.Consumer{}}
	s.alone, s.end = b.URL == "", int64(found.CachedInfo().State.LastSeq)
	for _, c := range []ledger.Consumer{ledger.UsageConsumer, ledger.AuditConsumer} {
		// One acknowledgement covers a batch. It may cover a message that another
		// host has yet to store, which is safe: if it never does, the relay resends.
		config := jetstream.ConsumerConfig{Durable: durableName(c), AckPolicy: jetstream.AckAllPolicy, AckWait: ackWait, MaxAckPending: -1}
		for _, prefix := range c.Prefixes() {
			config.FilterSubjects = append(config.FilterSubjects, prefix+">")
		}
		if s.consumers[c], err = found.CreateOrUpdateConsumer(ctx, config); err != nil {
			return nil, consumerError{config.Durable, err}
		}
	}
	return s, nil
}

// consumerError is a failure to open one of our consumers.
type consumerError struct {
	name string
	err  error
}

func (e consumerError) Error() string {
	return fmt.Sprintf("opening the consumer %s: %v", e.name, e.err)
}

func (s *stream) progress(ctx context.Context) (p ledger.Progress, err error) {
	for name, passed := range map[ledger.Consumer]*int64{ledger.UsageConsumer: &p.Usage, ledger.AuditConsumer: &p.Audit} {
		// A handle of its own, since Info changes the one it is called on.
		c, err := s.js.Consumer(ctx, streamName, durableName(name))
		if err != nil {
			return p, err
		}
		info := c.CachedInfo()
		if *passed = int64(info.AckFloor.Stream); info.NumPending == 0 && info.NumAckPending == 0 {
			*passed = math.MaxInt64
		}
	}
	info, err := s.stream.Info(ctx)
	if err != nil {
		return p, err
	}
	p.End = int64(info.State.LastSeq)
	return p, nil
}
