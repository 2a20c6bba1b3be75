package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	sessionHeader = "Mcp-Session-Id"
	eventStream   = "text/event-stream"
	maxRefusal    = 64 << 10
	// drainTimeout lets a stream end after its answer, so that the connection is used again.
	drainTimeout = time.Second
)

var connections = sync.OnceValue(func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost, t.MaxResponseHeaderBytes = t.MaxIdleConns, 1<<20
	return t
})

func newHTTPTransport(s *session) mcp.Transport {
	// A retry only asks for the rest of a stream that was cut. It never repeats a request.
	return &mcp.StreamableClientTransport{Endpoint: s.target.url, HTTPClient: &http.Client{Transport: web{s}}, MaxRetries: 2, MaxEventSize: 2 * maxMessage}
}

// web is the client's http.RoundTripper. It turns every reply that is no answer
// into an error. So no redirect is followed, and the client, which ends a
// session for most such replies, does not fail the session's other calls.
type web struct{ *session }

// statusError is a reply outside 2xx.
type statusError struct {
	status     int
	retryAfter string
	// inSession is whether the request named a session.
	inSession bool
	// answer is the error of JSON-RPC in its body, or nil.
	answer *message
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d", e.status) }

func (w web) RoundTrip(original *http.Request) (*http.Response, error) {
	x := exchangeOf(original.Context())
	if original.Method == http.MethodGet && x == nil {
		return w.listen(original), nil
	}
	var sent message
	if original.GetBody != nil {
		body, _ := original.GetBody() // It is in memory, and is the client's own JSON.
		_ = json.NewDecoder(body).Decode(&sent)
	}
	if sent.Method != "tools/call" && sent.Method != "tools/list" && original.Method == http.MethodPost {
		x = nil // The cancellation of an exchange has its context.
	}
	if x != nil && original.Method == http.MethodPost {
		x.id = sent.ID
	} else if x != nil {
		sent.ID = x.id // This asks for the rest of its reply.
	}
	ctx, cancel := context.WithCancel(w.life)
	forget := context.AfterFunc(original.Context(), func() {
		if x != nil && x.answer.Load() != nil {
			time.AfterFunc(drainTimeout, cancel)
		} else {
			cancel()
		}
	})
	done := func() { forget(); cancel() }
	if x != nil {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.sent.Store(true) }})
	}
	response, err := w.send(original.Clone(ctx))
	if err == nil {
		err = w.read(response, &sent, x, done)
	} else {
		done()
	}
	if err != nil {
		if x != nil && original.Method == http.MethodPost {
			x.broken.Store(&err)
		}
		return nil, err
	}
	return response, nil
}

// send adds the operator's headers to a request of its own, and sends it at most once.
func (w web) send(request *http.Request) (*http.Response, error) {
	// With this, net/http sends a POST again after some resets of HTTP/2, or if it has an Idempotency-Key.
	request.GetBody = nil
	request.Header.Set("User-Agent", "caphost")
	for name, value := range w.target.values {
		request.Header.Set(name, value)
	}
	response, err := connections().RoundTrip(request)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	refusal := &statusError{status: response.StatusCode, retryAfter: response.Header.Get("Retry-After"), inSession: request.Header.Get(sessionHeader) != ""}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // The status says enough.
	if messages := parse(body); len(messages) == 1 && messages[0].Error != nil {
		refusal.answer = messages[0]
	}
	return nil, refusal
}

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return name
}

// read replaces a response's body with what the client is to have of it, and calls done when it has closed the real one.
func (w web) read(response *http.Response, sent *message, x *exchange, done func()) error {
	body := response.Body
	finish := func() { _ = body.Close(); done() }
	expects := !sent.isAnswer() && sent.ID != nil || x != nil
	if expects && mediaType(response) == eventStream {
		filtered, events := io.Pipe()
		response.Body = filtered
		go func() {
			defer finish()
			defer func() { _ = events.Close() }()
			if w.relay(events, body, sent.ID, x); sent.Method == "subscriptions/listen" && w.wanted.Err() == nil {
				w.changed()
				time.AfterFunc(relistEvery, w.retire) // The next session subscribes again.
			}
		}()
		return nil
	}
	defer finish()
	if response.Body = http.NoBody; !expects {
		return nil
	}
	if mediaType(response) != "application/json" {
		return fault(fmt.Sprintf("replied with HTTP %d and the content type %.60q, which is not MCP", response.StatusCode, mediaType(response)))
	}
	text, err := io.ReadAll(io.LimitReader(x.paced(body), maxMessage+1))
	if err != nil {
		return err
	}
	if len(text) > maxMessage {
		return errTooLarge
	}
	for _, m := range parse(text) {
		if m.isAnswer() && answers(m, sent.ID) {
			response.Body = io.NopCloser(bytes.NewReader(w.receive(m, x).encode()))
			return nil
		}
	}
	return fault("replied with something that is not the request's answer in JSON-RPC")
}

// answers reports whether an answer in a request's own reply is to that request,
// and if so gives it the id in the client's form. An error may have no id.
func answers(m *message, id json.RawMessage) bool {
	switch got := strings.Trim(string(m.ID), `"`); {
	case id == nil: // The server's own stream may continue the reply to initialize.
		return true
	case got == string(id), m.Error != nil && (got == "" || got == "null"):
		m.ID = id
		return true
	}
	return false
}
