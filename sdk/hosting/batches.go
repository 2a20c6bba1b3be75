package hosting

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/caphost/caphost/sdk/protocol"
)

// batches carries a process's small calls on one stream, many to a message. A
// call that has more to say than a small answer goes on in a stream of its own,
// so it holds up no other.
type batches struct {
	streams *streams
	out     chan *protocol.Part
	// life ends, with the cause, when the stream does.
	life context.Context

	mu         sync.Mutex
	last       uint64
	unanswered int // counts cancelled calls too
	waiting    map[uint64]chan *protocol.Part
}

// openBatches opens the stream, which ends with the process's connection.
func openBatches(s *streams) *batches {
	life, end := context.WithCancelCause(context.Background())
	b := &batches{streams: s, out: make(chan *protocol.Part, protocol.QueuedParts), life: life, waiting: map[uint64]chan *protocol.Part{}}
	go func() {
		stream, err := s.provider.Batches(life)
		if err == nil {
			go protocol.SendBatches(life.Done(), b.out, stream.Send)
		}
		for err == nil {
			var batch *protocol.Batch
			if batch, err = stream.Recv(); err == nil {
				err = b.deliver(batch.GetParts())
			}
		}
		// Without its status: of all the calls that it ends, none is known to have failed.
		end(errors.New(err.Error()))
	}()
	return b
}

func (b *batches) deliver(parts []*protocol.Part) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unanswered -= max(len(parts), 1); b.unanswered < 0 {
		return errors.New("it sent more answers than it was sent calls")
	}
	for _, part := range parts {
		if answer := b.waiting[part.GetNumber()]; answer != nil {
			delete(b.waiting, part.GetNumber())
			answer <- part
		}
	}
	return nil
}

func (b *batches) call(ctx context.Context, request *protocol.CallRequest, progress func(*protocol.Progress), room func(int) bool) (*protocol.CallResponse, error) {
	message, err := proto.Marshal(request)
	if err != nil || b.life.Err() != nil || ctx.Err() != nil {
		return b.streams.call(ctx, request, progress, room)
	}
	answer := make(chan *protocol.Part, 1)
	b.mu.Lock()
	b.last++
	number := b.last
	b.waiting[number] = answer
	b.unanswered++
	b.mu.Unlock()

	var part *protocol.Part
	for out, sending := b.out, (&protocol.Part{Number: number, Message: message}); part == nil; {
		select {
		case out <- sending:
			out, sending = nil, nil
		case part = <-answer:
		case <-b.life.Done():
			if out != nil { // It has not left this process.
				b.abandon(number, false)
				return b.streams.call(ctx, request, progress, room)
			} else if len(answer) == 0 {
				return nil, context.Cause(b.life)
			}
		case <-ctx.Done():
			b.abandon(number, out == nil)
			return nil, ctx.Err()
		}
	}
	if !part.GetMove() {
		response := new(protocol.CallResponse)
		return response, proto.Unmarshal(part.GetMessage(), response)
	}
	response, err := b.streams.call(ctx, &protocol.CallRequest{Resumes: number}, progress, room)
	if err != nil {
		b.abandon(number, true)
	}
	return response, err
}

// abandon forgets a call, and tells the plugin if it was sent.
func (b *batches) abandon(number uint64, sent bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.waiting, number); !sent {
		b.unanswered--
		return
	}
	go func() {
		select {
		case b.out <- &protocol.Part{Number: number, Cancel: true}:
		case <-b.life.Done():
		}
	}()
}
