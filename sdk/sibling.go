package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/protocol"
)

// Siblings names the other providers of a capability that this call may ask,
// in configured order: those that the operator lists in this plugin's "calls"
// and that the calling tenant is granted.
func Siblings(ctx context.Context, capability string) []string {
	var names []string
	for _, s := range callOf(ctx).request.GetSiblings() {
		if s.GetCapability() == capability {
			names = append(names, s.GetProvider())
		}
	}
	return names
}

// Calling says of a [Capability] or an [Action] that it needs to call the other
// providers of these capabilities. It grants nothing: "caphost check" tells an
// operator who has not allowed it which line to write.
func (p Part) Calling(capabilities ...string) Part {
	return Part{func(s *server) error {
		s.latest = nil
		if err := p.add(s); err != nil {
			return err
		}
		if s.latest == nil {
			return errors.New("only a Capability or an Action takes Calling")
		}
		s.latest.Calls = append(s.latest.Calls, capabilities...)
		return nil
	}}
}

// CallSibling calls one of [Siblings] through the host, which admits, caches
// and records it as a child of the current call, at the calling tenant's cost.
// It is safe for concurrent use. The child ends by ctx's deadline. A refusal
// or failure is an [*Error] whose Kind is the host's error code. Only an
// [Action] may call an action.
func CallSibling[Out, In any](ctx context.Context, capability, provider string, arguments In) (Out, error) {
	var out Out
	talk := callOf(ctx).talk
	if talk == nil {
		return out, &Error{Kind: KindFailed, NotRun: true, Message: `this provider may not call others; the operator can allow it with "calls"`}
	}
	text, err := json.Marshal(arguments)
	if err != nil {
		return out, fmt.Errorf("encoding arguments for %s: %w", provider, err)
	}
	if len(text) > protocol.MaxArguments {
		return out, fmt.Errorf("the arguments for %s are over %d bytes", provider, protocol.MaxArguments)
	}
	request := &protocol.SiblingCall{Sibling: &protocol.Sibling{Capability: capability, Provider: provider}, Arguments: text}
	if deadline, ok := ctx.Deadline(); ok {
		request.TimeoutMs = max(1, protocol.Millis(time.Until(deadline)))
	}
	response, err := talk.ask(ctx, request)
	if err != nil {
		return out, &Error{Kind: KindTimeout, Message: provider + " did not answer in time", Cause: err}
	}
	if f := response.GetFailure(); f != nil {
		e := &Error{
			Kind: Kind(f.GetCode()), Message: string(f.GetMessage()), RetryAfter: protocol.Duration(f.GetRetryAfterMs()),
			NotRun: f.GetNotRun(),
		}
		if f.GetDetail() != nil {
			e.Detail = json.RawMessage(f.GetDetail())
		}
		return out, e
	}
	if err := json.Unmarshal(response.GetResult(), &out); err != nil {
		return out, fmt.Errorf("decoding the result of %s: %w", provider, err)
	}
	return out, nil
}

// conversation is the plugin's end of one Converse stream.
type conversation struct {
	stream protocol.Provider_ConverseServer
	// granted is closed once the host has room for the result.
	granted chan struct{}

	mu      sync.Mutex // also orders sends
	waiting []chan *protocol.CallResponse
	over    bool
}

func (s *server) Converse(stream protocol.Provider_ConverseServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	talk := &conversation{stream: stream, granted: make(chan struct{})}
	go talk.receive() // It ends with the stream, when this method returns.
	response := s.run(stream.Context(), activeCall{request: first.GetCall(), talk: talk}, func(p *protocol.Progress) {
		talk.mu.Lock()
		defer talk.mu.Unlock()
		_ = stream.Send(&protocol.ConverseResponse{Message: &protocol.ConverseResponse_Progress{Progress: p}})
	}, talk.askForRoom)

	talk.mu.Lock()
	defer talk.mu.Unlock()
	talk.over = true
	return stream.Send(&protocol.ConverseResponse{Message: &protocol.ConverseResponse_Done{Done: response}})
}

func (c *conversation) ask(ctx context.Context, request *protocol.SiblingCall) (*protocol.CallResponse, error) {
	reply := make(chan *protocol.CallResponse, 1)
	c.mu.Lock()
	err := ctx.Err()
	if c.over {
		err = errors.New("the parent call has ended")
	}
	if err == nil {
		request.Id = uint32(len(c.waiting))
		c.waiting = append(c.waiting, reply)
		err = c.stream.Send(&protocol.ConverseResponse{Message: &protocol.ConverseResponse_Sibling{Sibling: request}})
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	select {
	case response := <-reply:
		return response, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *conversation) askForRoom(size uint32) error {
	c.mu.Lock()
	_ = c.stream.Send(&protocol.ConverseResponse{Message: &protocol.ConverseResponse_Room{Room: size}})
	c.mu.Unlock()
	select {
	case <-c.granted:
		return nil
	case <-c.stream.Context().Done():
		return c.stream.Context().Err()
	}
}

func (c *conversation) receive() {
	grant := sync.OnceFunc(func() { close(c.granted) })
	for {
		message, err := c.stream.Recv()
		if err != nil {
			return
		}
		if message.GetGranted() {
			grant()
		}
		reply := message.GetReply()
		c.mu.Lock()
		if id := int(reply.GetId()); reply != nil && id < len(c.waiting) && c.waiting[id] != nil {
			c.waiting[id] <- reply.GetResponse()
			c.waiting[id] = nil
		}
		c.mu.Unlock()
	}
}
