package sdk

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/caphost/caphost/sdk/protocol"
)

// idleWorkers is how many goroutines are kept between calls, with their grown stacks.
const idleWorkers = 128

func (s *server) Calls(stream protocol.Provider_CallsServer) error {
	own := ownStream(func() protocol.Provider_CallsServer { return stream })
	for {
		request, err := stream.Recv()
		switch {
		case err != nil:
		case request.GetResumes() != 0:
			err = s.resume(request.GetResumes(), stream)
		default:
			err = stream.Send(s.run(stream.Context(), activeCall{request: request}, own.progress, own.askForRoom))
		}
		if err != nil {
			return err
		}
	}
}

// ownStream gives the stream that carries one call alone, or nil if the host has left the call.
type ownStream func() protocol.Provider_CallsServer

func (own ownStream) progress(p *protocol.Progress) {
	if stream := own(); stream != nil {
		_ = stream.Send(&protocol.CallResponse{Progress: p}) // After a failed send, it is the answer's that tells why.
	}
}

func (own ownStream) askForRoom(size uint32) error {
	stream := own()
	if stream == nil {
		return context.Canceled
	}
	_ = stream.Send(&protocol.CallResponse{Room: size})
	_, err := stream.Recv()
	return err
}

// batchedCall is a call that came on Batches.
type batchedCall struct {
	*protocol.Part
	ctx    context.Context
	cancel context.CancelFunc
	// A call that has moved is lent a stream, and tells when it is done with it.
	lent     chan protocol.Provider_CallsServer
	returned chan struct{}
}

func (s *server) Batches(stream protocol.Provider_BatchesServer) error {
	life, end := context.WithCancel(stream.Context())
	out, work := make(chan *protocol.Part, protocol.QueuedParts), make(chan *batchedCall)
	var sender sync.WaitGroup
	sender.Go(func() { protocol.SendBatches(life.Done(), out, stream.Send) })
	defer sender.Wait()
	defer end()
	defer close(work)
	send := func(part *protocol.Part) {
		select {
		case out <- part:
		case <-life.Done():
		}
	}
	var idle atomic.Int32
	worker := func(call *batchedCall) {
		for ; call != nil; idle.Add(-1) {
			s.runBatched(call, send)
			if call = nil; idle.Add(1) <= idleWorkers {
				call = <-work
			}
		}
	}
	for {
		batch, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, part := range batch.GetParts() {
			if part.GetCancel() {
				if call, ok := s.batched.Load(part.GetNumber()); ok {
					call.(*batchedCall).cancel()
				}
				continue
			}
			call := &batchedCall{Part: part}
			call.ctx, call.cancel = context.WithCancel(life)
			s.batched.Store(part.GetNumber(), call)
			select {
			case work <- call:
			default:
				go worker(call)
			}
		}
	}
}

// runBatched answers a call with one part: its response, or word that it has moved.
func (s *server) runBatched(call *batchedCall, send func(*protocol.Part)) {
	defer s.batched.Delete(call.Number)
	defer call.cancel()
	own := ownStream(sync.OnceValue(func() protocol.Provider_CallsServer {
		call.lent, call.returned = make(chan protocol.Provider_CallsServer), make(chan struct{})
		s.batched.Store(call.Number, call) // It publishes those two.
		send(&protocol.Part{Number: call.Number, Move: true})
		select {
		case stream := <-call.lent:
			return stream
		case <-call.ctx.Done():
			return nil
		}
	}))
	request, response := new(protocol.CallRequest), (*protocol.CallResponse)(nil)
	err := cmp.Or(call.ctx.Err(), proto.Unmarshal(call.Message, request)) // After a stall, the host may have left already.
	if call.Message = nil; err != nil {
		response = &protocol.CallResponse{Failure: toFailure(err)}
	} else {
		response = s.run(call.ctx, activeCall{request: request}, own.progress, own.askForRoom)
	}
	if call.lent == nil && proto.Size(response) <= protocol.MaxPart {
		if message, err := proto.Marshal(response); err == nil {
			send(&protocol.Part{Number: call.Number, Message: message})
			return
		}
	}
	if stream := own(); stream != nil {
		_ = stream.Send(response) // A failure ends the stream, which tells the host.
		close(call.returned)
	}
}

// resume lends a stream to a call that has moved, until it has answered.
func (s *server) resume(number uint64, stream protocol.Provider_CallsServer) error {
	if found, ok := s.batched.Load(number); ok {
		call := found.(*batchedCall)
		select {
		case call.lent <- stream:
			<-call.returned
			return nil
		case <-call.ctx.Done():
		}
	}
	return status.Error(codes.Canceled, "the call is over")
}
