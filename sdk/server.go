package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/caphost/caphost/sdk/budget"
	"github.com/caphost/caphost/sdk/internal/effects"
	"github.com/caphost/caphost/sdk/protocol"
)

// server is a Plugin as the host sees it.
type server struct {
	protocol.UnimplementedProviderServer
	life        context.Context
	broken      error  // why the plugin's parts were refused
	connected   func() // called when the host is first heard from
	description *protocol.DescribeResponse
	latest      *protocol.Capability // the one that was added last, for Part.With
	derived     []derivation         // by Part.Also
	acting      sync.Map             // execution id to context.CancelFunc
	batched     sync.Map             // a call's number on Batches to its *batchedCall
	handlers    map[string]handler
	configure   func(context.Context, Setup, []byte) (Limits, error)
	health      func(context.Context) error

	list     func(context.Context) (Listing, error)
	runRaw   func(context.Context, string, json.RawMessage) (json.RawMessage, error)
	revision atomic.Uint64

	// Configure sets these.
	credentials map[string]string
	required    []string
	perTenant   bool
	atStop      atomic.Pointer[func()]
}

func (s *server) Describe(_ context.Context, r *protocol.DescribeRequest) (*protocol.DescribeResponse, error) {
	s.connected()
	if s.broken != nil {
		return nil, status.Error(codes.FailedPrecondition, s.broken.Error())
	}
	if r.GetKeepsPolicies() {
		return s.description, nil
	}
	safe := proto.CloneOf(s.description)
	safe.Capabilities = slices.DeleteFunc(safe.Capabilities, func(c *protocol.Capability) bool { return c.GetPolicy().GetApproval() })
	return safe, nil
}

func (s *server) Configure(_ context.Context, r *protocol.ConfigureRequest) (*protocol.ConfigureResponse, error) {
	if s.credentials = r.GetCredentials(); s.configure == nil {
		return &protocol.ConfigureResponse{}, nil
	}
	var limits Limits
	err := guard(func() (err error) {
		setup := Setup{Name: r.GetName(), StateDir: r.GetStateDir(), Tenant: r.GetTenant(), Shared: r.GetShared(), CommonDir: r.GetCommonDir(), server: s}
		limits, err = s.configure(s.outsideCall(s.life), setup, r.GetSettings())
		return err
	})
	if err != nil {
		return &protocol.ConfigureResponse{Failure: toFailure(err)}, nil
	}
	return &protocol.ConfigureResponse{Credentials: s.required, PerTenant: s.perTenant, Limits: &protocol.Limits{
		TimeoutMs:       protocol.Millis(limits.Timeout),
		RateCalls:       uint32(max(limits.Rate.Calls, 0)),
		RatePerMs:       protocol.Millis(limits.Rate.Per),
		Concurrency:     uint32(max(limits.Concurrency, 0)),
		CacheTtlSeconds: seconds(limits.CacheTTL),
		Free:            limits.Free,
	}}, nil
}

// outsideCall gives ctx the process's own credentials.
func (s *server) outsideCall(ctx context.Context) context.Context {
	return context.WithValue(ctx, callKey{}, activeCall{credentials: s.credentials})
}

func (s *server) Call(ctx context.Context, r *protocol.CallRequest) (*protocol.CallResponse, error) {
	return s.run(ctx, activeCall{request: r}, nil, nil), nil
}

func (s *server) Cancel(_ context.Context, r *protocol.CancelRequest) (*protocol.CancelResponse, error) {
	if cancel, ok := s.acting.Load(r.GetExecutionId()); ok {
		cancel.(context.CancelFunc)()
	}
	return &protocol.CancelResponse{}, nil
}

// run answers one call. The two functions may be nil, and are not called after it has returned.
func (s *server) run(ctx context.Context, call activeCall, progress func(*protocol.Progress), askForRoom func(uint32) error) *protocol.CallResponse {
	if call.credentials, call.reports = call.request.GetCredentials(), new(reports); call.request.GetTakesProgress() {
		call.reports.send = progress
	}
	if call.request.GetGrantsRoom() {
		call.reports.askForRoom = askForRoom
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, callKey{}, call), protocol.Duration(call.request.GetTimeoutMs()))
	defer cancel()
	var changed *atomic.Bool
	if call.request.GetAction() {
		ctx, changed = effects.Watch(ctx)
		s.acting.Store(call.request.GetExecutionId(), cancel)
		defer s.acting.Delete(call.request.GetExecutionId())
	}
	var result []byte
	err := guard(func() (err error) {
		switch handle, origin := s.handlers[call.request.GetCapability()], call.request.GetOrigin(); {
		case handle != nil:
			result, err = handle(ctx, call.request.GetArguments())
		case origin != "" && s.runRaw != nil:
			result, err = s.runRaw(ctx, origin, call.request.GetArguments())
		default:
			err = NotCovered("this provider does not offer %s", call.request.GetCapability())
		}
		return err
	})
	// Go may keep a stopped timer for long, and through its context the request.
	call.request.Arguments = nil
	success := call.reports.end()
	if success.Result = result; err == nil && success.Size() > protocol.MaxResult {
		err = errTooLarge
	} else if err == nil {
		err = awaitRoom(ctx, success.Size())
	}
	var failure *protocol.Failure
	switch {
	case err == nil:
		return success
	case call.request.GetAction():
		failure = toActionFailure(err, changed.Load())
	default:
		failure = toFailure(err)
	}
	if failure.GetCode() == string(KindTimeout) && budget.HeldUp(call.request.GetTenant(), began) {
		failure.NoFault = true
	}
	return &protocol.CallResponse{Failure: failure}
}

func (s *server) Health(ctx context.Context, _ *protocol.HealthRequest) (*protocol.HealthResponse, error) {
	response := &protocol.HealthResponse{Revision: s.revision.Load()}
	if s.health != nil {
		if err := guard(func() error { return s.health(ctx) }); err != nil {
			response.Problem = fmt.Appendf(nil, "%.1000v", err)
		}
	}
	return response, nil
}

// guard turns a panic in an author's code into an error.
func guard(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if err = fn(); err != nil {
		_ = err.Error() // A nil pointer inside an error panics here, where it is caught.
	}
	return err
}
