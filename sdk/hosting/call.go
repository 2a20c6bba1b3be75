package hosting

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/protocol"
)

// maxSiblingCalls bounds what one call may ask of the host. A plugin that
// goes on past it has its call failed.
const maxSiblingCalls = 256

const maxProgressText = 200

// SiblingFunc answers a plugin's call to another provider. It is called
// concurrently, and must return by the parent's deadline.
type SiblingFunc func(*protocol.SiblingCall) *protocol.CallResponse

// Progress is how far a call has come. Its message is bounded and holds no secret setting.
type Progress struct {
	Done, Total float64
	Message     string
}

// Hooks are the host's part in a call while it runs. Each may be nil.
type Hooks struct {
	// Sibling answers the plugin's calls to those that the request lists. Some
	// may still be running when Call returns.
	Sibling  SiblingFunc
	Progress func(Progress)
	// Room waits until the host can take a result of about that size, and is
	// called at most once. If it returns false, Call returns ErrNoRoom.
	Room func(size int) bool
	// Wanted ends when the caller asks that the call be stopped. An action is
	// then still given its time to say whether it happened, if its plugin can.
	Wanted context.Context
}

// ErrNoRoom means that the plugin had a result, which was dropped.
var ErrNoRoom = errors.New("there was no room for its result")

// Reply is a plugin's success.
type Reply struct {
	// Result satisfies the capability's contract.
	Result []byte
	// Attachments is a JSON list of Attachment, or nil.
	Attachments []byte
	// Units is what the plugin says that it costs, or nil.
	Units *int64
}

// Call runs one call. A *Failure means that the call is over. With any other
// error the plugin may have the request and has not answered: the outcome is
// unknown.
func (p *Process) Call(ctx context.Context, request *protocol.CallRequest, hooks Hooks) (Reply, error) {
	// The caller may have gone by the description of an earlier process.
	capability := p.Description().Capability(request.GetCapability())
	if capability == nil || capability.Action && !request.GetAction() {
		return Reply{}, &Failure{Code: "not_covered", Message: "it no longer offers this capability", NotRun: true}
	}
	if capability.Raw() {
		request.Origin, request.Arguments = capability.Origin, capability.raw.Original(request.GetArguments())
	}
	if credentials := request.GetCredentials(); len(credentials) > 0 {
		p.child.log.hide(maps.Values(credentials))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if hooks.Wanted != nil {
		stop := cancel
		if request.GetAction() && p.cancels {
			stop = func() { p.askToStop(ctx, request.GetExecutionId()) }
		}
		defer context.AfterFunc(hooks.Wanted, stop)()
	}
	request.TakesProgress, request.GrantsRoom = hooks.Progress != nil, hooks.Room != nil
	var response *protocol.CallResponse
	var err error
	switch {
	case p.converses && len(request.GetSiblings()) > 0:
		response, err = p.converse(ctx, request, hooks)
	case p.batches != nil && len(request.GetArguments()) <= protocol.MaxPart/2:
		response, err = p.batches.call(ctx, request, p.progress(hooks.Progress), hooks.Room)
	case p.streams != nil:
		response, err = p.streams.call(ctx, request, p.progress(hooks.Progress), hooks.Room)
	default:
		response, err = p.provider.Call(ctx, request)
	}
	switch {
	case errors.Is(err, ErrNoRoom):
		return Reply{}, err
	case err != nil:
		return Reply{}, p.noResponse(err)
	case response.Size() > protocol.MaxResult:
		return Reply{}, tooLarge()
	case response.GetFailure() != nil:
		return Reply{}, p.failure(response.GetFailure())
	}
	if faults := capability.Contract().CheckResult(response.GetResult()); faults != nil {
		return Reply{}, failed("its result does not match its output schema", "the result breaks the output schema: "+p.child.log.clean(faults.String()))
	}
	reply := Reply{Result: response.GetResult()}
	if sent := response.GetAttachments(); len(sent) > 0 {
		if reply.Attachments = encodeAttachments(sent); len(sent) > maxAttachments || len(reply.Result)+len(reply.Attachments) > protocol.MaxResult {
			return Reply{}, tooLarge()
		}
	}
	if response.Units != nil {
		reply.Units = new(int64(min(response.GetUnits(), MaxUnits)))
	}
	return reply, nil
}

func (p *Process) converse(ctx context.Context, request *protocol.CallRequest, hooks Hooks) (*protocol.CallResponse, error) {
	stream, err := p.provider.Converse(ctx)
	if err != nil {
		return nil, err
	}
	// After a failed send, it is the receive that tells why.
	_ = stream.Send(&protocol.ConverseRequest{Message: &protocol.ConverseRequest_Call{Call: request}})
	var sending sync.Mutex
	for asked := 0; asked <= maxSiblingCalls; asked++ {
		message, err := stream.Recv()
		switch {
		case err != nil:
			return nil, err
		case message.GetDone() != nil:
			return message.GetDone(), nil
		case message.GetProgress() != nil:
			p.progress(hooks.Progress)(message.GetProgress())
			asked--
		case message.GetRoom() > 0 && hooks.Room != nil:
			if !hooks.Room(int(message.GetRoom())) {
				return nil, ErrNoRoom
			}
			hooks.Room = nil
			sending.Lock()
			_ = stream.Send(&protocol.ConverseRequest{Message: &protocol.ConverseRequest_Granted{Granted: true}})
			sending.Unlock()
			asked--
		case message.GetSibling() != nil && asked < maxSiblingCalls:
			sibling := hooks.Sibling
			go func() {
				reply := &protocol.SiblingReply{Id: message.GetSibling().GetId(), Response: sibling(message.GetSibling())}
				sending.Lock()
				defer sending.Unlock()
				_ = stream.Send(&protocol.ConverseRequest{Message: &protocol.ConverseRequest_Reply{Reply: reply}})
			}()
		}
	}
	cause := fmt.Appendf(nil, "it made over %d sibling calls", maxSiblingCalls)
	return &protocol.CallResponse{Failure: &protocol.Failure{Cause: cause}}, nil
}

// progress returns what passes a call's progress on. It takes its time, so that
// reading a flood does not take the host's processor.
func (p *Process) progress(to func(Progress)) func(*protocol.Progress) {
	finite := func(n float64) float64 {
		if math.IsNaN(n) || math.IsInf(n, 0) {
			return 0
		}
		return n
	}
	return func(r *protocol.Progress) {
		if to != nil {
			to(Progress{finite(r.GetDone()), finite(r.GetTotal()), p.clean(string(r.GetMessage()), maxProgressText)})
		}
		time.Sleep(floodPause)
	}
}

// askToStop repeats its request until ctx ends, since one may overtake the call.
func (p *Process) askToStop(ctx context.Context, executionID string) {
	for ctx.Err() == nil {
		_, _ = p.provider.Cancel(ctx, &protocol.CancelRequest{ExecutionId: executionID}) // The call's own end tells how it went.
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}
