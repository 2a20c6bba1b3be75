package hosting

import (
	"context"
	"slices"
	"sync"

	"github.com/caphost/caphost/sdk/protocol"
)

// streams lends each call a stream of its own, and keeps it for a later one.
// That halves what gRPC costs, and a reply that is late or too large still
// breaks no call but its own. Streams end with the process's connection.
type streams struct {
	provider protocol.ProviderClient

	mu     sync.Mutex
	idle   []stream // the most recently used is last
	unused int      // how many of the first have been idle since the last trim
}

type stream struct {
	protocol.Provider_CallsClient
	cancel context.CancelFunc
}

func (s *streams) take() (free stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		free, s.idle[last] = s.idle[last], stream{}
		s.idle, s.unused = s.idle[:last], min(s.unused, last)
	}
	return free
}

func (s *streams) call(ctx context.Context, request *protocol.CallRequest, progress func(*protocol.Progress), room func(int) bool) (response *protocol.CallResponse, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	own := s.take()
	var life context.Context
	if own.cancel == nil {
		life, own.cancel = context.WithCancel(context.Background())
	}
	inTime := context.AfterFunc(ctx, own.cancel)
	if life != nil {
		own.Provider_CallsClient, err = s.provider.Calls(life)
	}
	if err == nil {
		_ = own.Send(request) // After a failed send, it is the receive that tells why.
		response, err = own.answer(progress, room)
	}
	if !inTime() || err != nil {
		own.cancel()
		return response, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, own)
	return response, nil
}

// answer deals with all that comes before a call's answer.
func (s stream) answer(progress func(*protocol.Progress), room func(int) bool) (*protocol.CallResponse, error) {
	for {
		switch response, err := s.Recv(); {
		case response.GetProgress() != nil:
			progress(response.GetProgress())
		case response.GetRoom() == 0 || room == nil:
			return response, err
		case room(int(response.GetRoom())):
			room = nil
			_ = s.Send(&protocol.CallRequest{})
		default:
			return nil, ErrNoRoom
		}
	}
}

// trim ends the streams that a burst of calls left behind.
func (s *streams) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, old := range s.idle[:s.unused] {
		old.cancel()
	}
	s.idle = slices.Delete(s.idle, 0, s.unused)
	s.unused = len(s.idle)
}
