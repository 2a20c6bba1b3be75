package events

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/ledger"
)

// structuredMode tells a CloudEvents reader that the body is the whole event.
// Without it, the NATS binding has readers look for the event in the headers.
var structuredMode = []string{"application/cloudevents+json"}

// outgoing is a message and the parcel that it is from.
type outgoing struct {
	parcel string
	*nats.Msg
}

// publish returns, once the stream has them all, where each parcel ends in it.
func (s *stream) publish(ctx context.Context, parcels []ledger.Parcel) (map[string]int64, error) {
	var messages []outgoing
	ends := make(map[string]int64, len(parcels))
	for _, p := range parcels {
		ends[p.ID] = 0
		for i, m := range p.Messages {
			if p.Due.Has(i) && m.Intact() { // A damaged message stays in the backlog, and holds up no other.
				messages = append(messages, outgoing{p.ID, &nats.Msg{Subject: m.Subject, Data: m.Data, Header: nats.Header{
					"Content-Type":        structuredMode,
					jetstream.MsgIDHeader: {m.ID},
					receiptHeader:         {ledger.Receipt{Parcel: p.ID, Index: i}.String()},
				}}})
			}
		}
	}
	if s.alone && len(messages) > 1 {
		if stored, err := s.publishCounted(ctx, messages, ends); stored || err != nil {
			return ends, err
		}
	}
	return ends, s.publishEach(ctx, messages, ends)
}

// publishCounted asks for one acknowledgement, of the last message. Nobody else
// writes to the stream, so its sequence number tells whether all were stored.
func (s *stream) publishCounted(ctx context.Context, messages []outgoing, ends map[string]int64) (stored bool, err error) {
	before, last := s.end, len(messages)-1
	for _, m := range messages[:last] {
		if err := s.js.Conn().PublishMsg(m.Msg); err != nil {
			return false, err
		}
	}
	if err := s.publishEach(ctx, messages[last:], ends); err != nil || s.end != before+int64(len(messages)) {
		return false, err
	}
	for i, m := range messages {
		ends[m.parcel] = before + int64(i) + 1
	}
	return true, nil
}

// publishEach has every message acknowledged.
func (s *stream) publishEach(ctx context.Context, messages []outgoing, ends map[string]int64) (err error) {
	acks := make([]jetstream.PubAckFuture, len(messages))
	for i, m := range messages {
		fresh := *m.Msg // Publishing gives a message its reply subject.
		if acks[i], err = s.js.PublishMsgAsync(&fresh); err != nil {
			return err
		}
	}
	silence := time.NewTimer(requestTimeout)
	defer silence.Stop()
	for i, m := range messages {
		if i%256 == 0 {
			silence.Reset(requestTimeout)
		}
		select {
		case ack := <-acks[i].Ok():
			ends[m.parcel], s.end = max(ends[m.parcel], int64(ack.Sequence)), max(s.end, int64(ack.Sequence))
		case err := <-acks[i].Err():
			return err
		case <-silence.C:
			return errors.New("the stream did not acknowledge")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
