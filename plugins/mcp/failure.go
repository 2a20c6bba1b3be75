package mcp

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/sdk"
)

// This file says what went wrong, and whether an action can have been done.

const (
	subject = "the MCP server "
	// flood is the number of other messages during a call that is worth naming.
	flood = 1000
	// defaultWait and maxWait are for a 429.
	defaultWait, maxWait = 10 * time.Second, 24 * time.Hour
)

// fault is what a server did, in our own words, which continue "the MCP server".
type fault string

func (f fault) Error() string { return string(f) }

var errUnsent = &sdk.Error{NotRun: true, Message: subject + "became unavailable before it was sent the request; try again later"}

// notStarted explains a failure to connect. server may be nil.
func (s *session) notStarted(err error, server *process) *sdk.Error {
	failure, named := errors.AsType[*sdk.Error](err)
	refusal, refused := errors.AsType[*statusError](err)
	switch {
	case named:
	case refused && slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, refusal.status):
		failure = &sdk.Error{Message: fmt.Sprintf("%sseems to have no Streamable HTTP endpoint at url (%v); the operator should check its path, and the older SSE transport is not supported", subject, refusal)}
	case refused:
		failure = refusal.failure(false)
	case server != nil:
		failure = s.broke(err, "did not start: it ")
		if words := server.lastWords(); words != "" {
			failure.Cause = errors.Join(failure.Cause, errors.New("it last wrote: "+words))
		}
	default:
		failure = s.broke(err, "")
	}
	failure.NotRun = true
	return failure
}

// unanswered explains a request that ended with no answer of JSON-RPC.
func (s *session) unanswered(ctx context.Context, x *exchange, err error, others int64) *sdk.Error {
	if broken := x.broken.Load(); broken != nil {
		err = *broken
	} else if s.life.Err() != nil {
		err = context.Cause(s.life)
	}
	var failure *sdk.Error
	switch refusal, refused := errors.AsType[*statusError](err); {
	case refused && x.broken.Load() != nil:
		return s.refusedStatus(refusal, sdk.Call(ctx).Action && !x.lists)
	case ctx.Err() != nil && others >= flood:
		failure = &sdk.Error{Kind: sdk.KindTimeout, Message: fmt.Sprintf("%sdid not answer in time, and sent a flood of %d other messages", subject, others)}
	case ctx.Err() != nil:
		failure = &sdk.Error{Kind: sdk.KindTimeout, Message: subject + "did not answer in time"}
	case !x.sent.Load() && x.broken.Load() == nil:
		s.retire()
		return errUnsent
	case x.broken.Load() == nil && s.life.Err() == nil:
		failure = &sdk.Error{Message: subject + "ended its reply without an answer"}
	case errors.Is(err, errTooLarge) && x.broken.Load() == nil: // A program's line is refused before its id is known.
		failure = &sdk.Error{NoFault: true, Message: subject + "was replaced, because its answer to this call, or to one beside it, is over the limit of 8 MiB"}
	case errors.Is(err, errTooLarge) && !x.lists:
		// The host knows these words, and keeps them for an action.
		failure = &sdk.Error{Message: "the result is over the limit of 8 MiB; ask for less", Cause: errors.New(subject + err.Error())}
	default:
		failure = s.broke(err, "")
	}
	failure.NotRun = !x.sent.Load()
	return failure
}

// broke names a cause to the client in our own words. Any others go to the log, without the URL.
func (s *session) broke(err error, opening string) *sdk.Error {
	if known, ok := errors.AsType[fault](err); ok {
		return &sdk.Error{Message: subject + opening + string(known)}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	what := "broke off, or does not follow the protocol"
	switch dial, _ := errors.AsType[*net.OpError](err); {
	case errors.As(err, new(*net.DNSError)):
		what = "could not be reached: its host name did not resolve"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		what = "could not be reached: its TLS certificate was not accepted"
	case dial != nil && (dial.Op == "dial" || dial.Op == "proxyconnect"):
		what = "could not be reached"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		what = "closed the connection without an answer"
	case errors.As(err, new(*exec.Error)), errors.As(err, new(*fs.PathError)):
		what = "could not be started"
	}
	return &sdk.Error{Message: subject + opening + what, Cause: errors.New(s.secrets.Text(fmt.Sprint(err)))}
}

// lostSession is by the protocol a 404. Many servers send a 400.
func (e *statusError) lostSession() bool {
	return e.inSession && (e.status == http.StatusNotFound || e.status == http.StatusBadRequest)
}

func (s *session) refusedStatus(e *statusError, action bool) *sdk.Error {
	if e.status == http.StatusNotFound && e.inSession || e.answer != nil && e.answer.Error.Code == mcp.CodeHeaderMismatch {
		s.retire()
	}
	if e.answer != nil && !e.lostSession() && (e.status == http.StatusBadRequest || e.status == http.StatusNotFound) {
		return s.refused(e.answer.Error, action)
	}
	return e.failure(action)
}

// failure takes only a 4xx to mean that nothing was done. A proxy sends 408 or
// a 5xx for a request that the server went on with, and a redirect may follow a success.
func (e *statusError) failure(action bool) *sdk.Error {
	f := &sdk.Error{NotRun: e.status/100 == 4 && e.status != http.StatusRequestTimeout}
	what, advice := "refused the request", ""
	switch {
	case e.status == http.StatusTooManyRequests, e.status == http.StatusServiceUnavailable && e.retryAfter != "" && !action:
		f.Kind, f.RetryAfter, what = sdk.KindBusy, e.wait(), "asked us to wait"
	case e.status == http.StatusUnauthorized, e.status == http.StatusForbidden:
		f.NoFault, what, advice = e.status == http.StatusForbidden, "denied access", "; the operator should check this provider's credentials"
	case e.lostSession():
		f.NoFault, what, advice = true, "refused the request or has lost its session", "; a lost session is replaced for the next call"
	case e.status == http.StatusRequestTimeout, e.status == http.StatusGatewayTimeout:
		f.Kind, what = sdk.KindTimeout, "timed out"
	case e.status >= http.StatusInternalServerError:
		what = "failed"
	case e.status < http.StatusBadRequest:
		what, advice = "sent a redirect, which is never followed", "; the operator should set url to the final address"
	}
	f.Message = fmt.Sprintf("%s%s (%v)%s", subject, what, e, advice)
	return f
}

func (e *statusError) wait() time.Duration {
	wait := defaultWait
	if seconds, err := strconv.ParseUint(e.retryAfter, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(e.retryAfter); err == nil {
		wait = time.Until(until)
	}
	return min(max(wait, time.Second), maxWait)
}

// refused explains an error of JSON-RPC. Servers send one for whatever a tool
// throws, and even "invalid params" for a result that they find wrong.
func (s *session) refused(e *jsonrpc.Error, action bool) *sdk.Error {
	const connectionClosed, timedOut = -32000, -32001 // as a server that fronts another passes them on
	f := &sdk.Error{
		Message: fmt.Sprintf("%sanswered with the error %d", subject, e.Code),
		Cause:   fmt.Errorf("%.1000s", s.secrets.Text(e.Message)),
	}
	if e.Code == timedOut || action && (e.Code == jsonrpc.CodeInternalError || e.Code == connectionClosed) {
		return f
	}
	detail, _ := json.Marshal(e) // It was decoded from JSON.
	f.Kind, f.Detail = sdk.KindRejected, s.secrets.JSON(detail)
	f.Partial = !slices.Contains([]int64{jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, mcp.CodeHeaderMismatch}, e.Code)
	return f
}
