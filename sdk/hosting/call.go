package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/caphost/caphost/sdk/protocol"
)

// maxSiblingCalls bounds what one call may ask of the host. A plugin that
// goes on past it has its call failed.
const maxSiblingCalls = 256

// Failure is a definite answer that is no result. Its texts are bounded, and
// hold no secret setting or control character.
type Failure struct {
	// Code is invalid_argument, not_covered, provider_busy, provider_timeout
	// or provider_failed.
	Code       string
	Field      string
	Message    string // for the client; may be empty
	Cause      string // for the log
	RetryAfter time.Duration
}

// Error gives the code, and the cause or else the message.
func (f *Failure) Error() string {
	return fmt.Sprintf("%s: %s", f.Code, cmp.Or(f.Cause, f.Message))
}

// SiblingFunc answers a plugin's call to another provider. It is called
// concurrently, and must return by the parent's deadline.
type SiblingFunc func(*protocol.SiblingCall) *protocol.CallResponse

// Reply is a plugin's success.
type Reply struct {
	// Result satisfies the capability's contract.
	Result []byte
}

// Call runs one call. A *Failure means that the call is over. With any other
// error the plugin may have the request and has not answered: the outcome is
// unknown.
//
// If the request lists siblings, sibling answers the plugin's calls to them.
// Some of those may still be running when Call returns.
func (p *Process) Call(ctx context.Context, request *protocol.CallRequest, sibling SiblingFunc) (Reply, error) {
	capability := p.description.Capability(request.GetCapability())
	if capability == nil {
		return Reply{}, &Failure{Code: "not_covered", Message: "it no longer offers this capability"}
	}
	var response *protocol.CallResponse
	var err error
	switch {
	case p.converses && len(request.GetSiblings()) > 0:
		response, err = p.converse(ctx, request, sibling)
	case p.streams != nil:
		response, err = p.streams.call(ctx, request)
	default:
		response, err = p.provider.Call(ctx, request)
	}
	switch {
	case err != nil:
		return Reply{}, p.noResponse(err)
	case len(response.GetResult()) > protocol.MaxResult:
		return Reply{}, tooLarge()
	case response.GetFailure() != nil:
		return Reply{}, p.failure(response.GetFailure())
	}
	if faults := capability.Contract().CheckResult(response.GetResult()); faults != nil {
		return Reply{}, failed("its result does not match its output schema", "the result breaks the output schema: "+p.child.log.clean(faults.String()))
	}
	return Reply{Result: response.GetResult()}, nil
}

// noResponse explains a call that ended without a response. It is a *Failure
// only if the plugin itself said so: gRPC also gives the code Unknown to an
// error that is none of its own, and to a stream that ended with no status.
func (p *Process) noResponse(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New("no answer from the plugin: it ended the stream")
	}
	s, fromGRPC := status.FromError(err)
	switch {
	case s.Code() == codes.ResourceExhausted:
		return tooLarge()
	case s.Code() == codes.Unimplemented, s.Code() == codes.Unknown && fromGRPC && s.Message() != "":
		// Other languages' gRPC servers report an exception in a handler so.
		return failed("", fmt.Sprintf("%.2000s", p.child.log.clean(err.Error())))
	}
	return fmt.Errorf("no answer from the plugin: %.500s", p.child.log.clean(s.Message()))
}

func tooLarge() *Failure {
	return failed("the result is over the limit of 8 MiB; ask for less", "the reply is too large")
}

func (p *Process) converse(ctx context.Context, request *protocol.CallRequest, sibling SiblingFunc) (*protocol.CallResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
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
		case message.GetSibling() != nil && asked < maxSiblingCalls:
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

func failed(message, cause string) *Failure {
	return &Failure{Code: "provider_failed", Message: message, Cause: cause}
}

func (p *Process) failure(r *protocol.Failure) *Failure {
	clean := func(text string, limit int) string { return fmt.Sprintf("%.*s", limit, p.child.log.clean(text)) }
	f := failed(clean(string(r.GetMessage()), 1000), clean(string(r.GetCause()), 4000))
	f.Field, f.RetryAfter = clean(r.GetField(), 100), protocol.Duration(r.GetRetryAfterMs())
	switch r.GetCode() {
	case "invalid_argument", "not_covered", "provider_busy", "provider_timeout":
		f.Code = r.GetCode()
	}
	return f
}
