package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/redact"
)

const (
	// startTimeout leaves time for a download, within the three minutes of a listing.
	startTimeout   = 150 * time.Second
	connectTimeout = 20 * time.Second
	// probeTimeout is how long a server has to show that it still works, after a call that it did not answer.
	probeTimeout = 5 * time.Second

	lastWithInitialize = "2025-11-25"
)

// session is one conversation with a server, and for a command the server's process.
type session struct {
	target  target
	secrets *redact.Redactor
	log     *slog.Logger
	// changed is called when the server's tools may be other than they were.
	changed func()

	// wanted ends when the session takes no more calls. Those that it has go on.
	wanted context.Context
	retire context.CancelFunc
	// life ends, with the cause, when no more answers can come.
	life context.Context
	end  context.CancelCauseFunc

	ready  chan struct{} // closed once client or failure is set
	client *mcp.ClientSession
	// failure is why it did not start.
	failure *sdk.Error
	gone    chan struct{} // closed once it has ended, and its server has had time to
	stuck   bool          // whether that server still ran then

	probe    atomic.Pointer[chan struct{}]   // nil, or closed when the probe under way ends
	actions  atomic.Pointer[map[string]bool] // by its own list; nil until that is needed
	tokens   atomic.Int64
	watchers sync.Map     // progress token to the context of its call
	others   atomic.Int64 // counts the messages that were no answer
	requests *rate.Limiter
	lines    *rate.Limiter

	// These belong to sessions.
	users int
	idle  *time.Timer
}

// startSession returns at once. previous may be nil.
func startSession(t target, previous *session, changed func()) *session {
	s := &session{
		target: t, secrets: t.redactor(), log: sdk.Logger(context.Background()), changed: changed,
		ready: make(chan struct{}), gone: make(chan struct{}), requests: rate.NewLimiter(10, 100), lines: rate.NewLimiter(100, 500),
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.wanted, s.retire = context.WithCancel(s.life)
	go s.run(previous)
	return s
}

// run tells a session's life in order.
func (s *session) run(previous *session) {
	defer close(s.gone)
	var server *process
	var err error
	if s.target.command == nil {
		err = s.connectHTTP()
	} else if server, err = s.startAfter(previous); err == nil {
		err = s.connectStdio(server)
	}
	if err != nil {
		if s.failure = s.notStarted(err, server); server != nil && finishInstalls(s.target.setup) {
			s.failure = errUnsent
		}
		s.retire()
	}
	close(s.ready)
	if err == nil {
		go func() { s.end(s.client.Wait()) }()
		<-s.wanted.Done()
		s.changed()
		_ = s.client.Close() // It waits for the calls under way. A server that is gone cannot be told.
	}
	s.end(errors.New("the session was closed"))
	if server != nil {
		s.stuck = !server.stop()
	}
}

// startAfter never lets two servers share a state folder.
func (s *session) startAfter(previous *session) (*process, error) {
	if previous != nil {
		if <-previous.gone; previous.stuck {
			s.stuck = true
			return nil, fault("would not stop, so its plugin is being restarted")
		}
	}
	return startProcess(s)
}

func (s *session) connect(ctx context.Context, transport mcp.Transport, version string) (err error) {
	options := &mcp.ClientOptions{
		// Without this the client offers roots, and a server would give up the folders in its arguments for none.
		Capabilities: &mcp.ClientCapabilities{},
		// The client would answer input_required by sending the call again.
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
		// This makes it subscribe. The notifications end in receive.
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "caphost", Version: "1"}, options)
	s.client, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	return err
}

// connectStdio tries initialize first, where the client would begin with
// server/discover: an older server may ignore that for good, or exit.
func (s *session) connectStdio(server *process) error {
	ctx, cancel := context.WithTimeoutCause(s.wanted, startTimeout, fault(fmt.Sprintf("did not answer initialize within %s", startTimeout)))
	defer cancel()
	err := s.connect(ctx, server, lastWithInitialize)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused && ctx.Err() == nil {
		err = s.connect(ctx, server, "")
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *session) connectHTTP() error {
	ctx, cancel := context.WithTimeoutCause(s.wanted, connectTimeout, fault(fmt.Sprintf("did not answer within %s", connectTimeout)))
	defer cancel()
	err := s.connect(ctx, newHTTPTransport(s), "")
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil && s.client.InitializeResult().ProtocolVersion > lastWithInitialize {
		// From this version, the client must know a tool to send its arguments' headers.
		_, _ = s.tools(ctx) // Most tools have none, and can be called although this failed.
	}
	return err
}

// await returns nil once the session can be used.
func (s *session) await(ctx context.Context) *sdk.Error {
	select {
	case <-s.ready:
	case <-ctx.Done():
		return &sdk.Error{Kind: sdk.KindTimeout, NotRun: true, Message: "the MCP server has not finished starting; try again later"}
	}
	if s.failure != nil {
		return s.failure
	}
	if probe := s.probe.Load(); probe != nil {
		select {
		case <-*probe:
		case <-ctx.Done():
			return &sdk.Error{Kind: sdk.KindTimeout, NotRun: true, Message: "the MCP server has not answered since an earlier call; try again later"}
		}
	}
	if s.wanted.Err() != nil {
		return errUnsent
	}
	return nil
}

// doubt retires the session unless its server still lists. A frozen server says
// nothing, and one that has lost a session does not always say so with a 404.
func (s *session) doubt() {
	done := make(chan struct{})
	if !s.probe.CompareAndSwap(nil, &done) {
		return
	}
	go func() {
		defer close(done)
		defer s.probe.Store(nil)
		ctx, cancel := context.WithTimeout(s.wanted, probeTimeout)
		defer cancel()
		if _, failure := s.page(ctx, ""); failure != nil && s.wanted.Err() == nil {
			s.log.Warn("the MCP server no longer works in this session, which is replaced", "reason", failure.Error())
			s.retire()
		}
	}()
}

// call sends one tools/call, once, and returns its result as the server wrote it.
func (s *session) call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, *sdk.Error) {
	token := strconv.FormatInt(s.tokens.Add(1), 10)
	s.watchers.Store(token, ctx)
	defer s.watchers.Delete(token)
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments, Meta: mcp.Meta{"progressToken": token}}
	result, failure := s.ask(ctx, &exchange{call: ctx}, func(ctx context.Context) error {
		_, err := s.client.CallTool(ctx, params)
		return err
	})
	if failure != nil && failure.Kind != sdk.KindBusy {
		s.doubt()
	}
	return result, failure
}

// ask has send make one request, and follows it beneath the client.
func (s *session) ask(ctx context.Context, x *exchange, send func(context.Context) error) (json.RawMessage, *sdk.Error) {
	others := s.others.Load()
	sending, cancel := context.WithCancel(context.WithValue(ctx, exchangeKey{}, x))
	defer cancel()
	err := send(sending)
	switch answer := x.answer.Load(); {
	case answer == nil:
		return nil, s.unanswered(ctx, x, err, s.others.Load()-others)
	case answer.Error != nil:
		return nil, s.refused(answer.Error, sdk.Call(ctx).Action && !x.lists)
	default:
		return answer.Result, nil
	}
}
