package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/budget"
)

// maxMessage has room for a result of 8 MiB that is sent both as text and as structuredContent.
const maxMessage = 20 << 20

var errTooLarge = fault(fmt.Sprintf("sent a message of over %d MiB", maxMessage>>20))

// message is any message of JSON-RPC.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *jsonrpc.Error  `json:"error,omitempty"`
}

func (m *message) isAnswer() bool { return m.Method == "" }

func (m *message) encode() []byte {
	text, _ := json.Marshal(m) // All of it was decoded from JSON.
	return text
}

// parse returns the message in text, or those of a batch, or nil if it is neither.
func parse(text []byte) (messages []*message) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	var err error
	if bytes.HasPrefix(text, []byte("[")) {
		err = json.Unmarshal(text, &messages)
	} else {
		messages = []*message{nil}
		err = json.Unmarshal(text, &messages[0])
	}
	for _, m := range messages {
		if err != nil || m == nil || m.Version != "2.0" || m.isAnswer() && m.Result == nil && m.Error == nil {
			return nil
		}
	}
	return messages
}

// exchange is one request and its answer. The client decodes an answer into its
// own types, which drops what it does not know, and fails a whole list for one
// odd tool. So the answer is kept here, and the client gets a stand-in.
type exchange struct {
	lists bool
	// call must last until the host has the result, since a large answer keeps its place for that long.
	call context.Context
	id   json.RawMessage // over HTTP
	// sent is whether any of the request may have reached the server.
	sent   atomic.Bool
	answer atomic.Pointer[message]
	// broken is why its answer could not be read.
	broken atomic.Pointer[error]
}

type exchangeKey struct{}

// paced has a call's reply wait its turn if it is large. x may be nil.
func (x *exchange) paced(body io.Reader) io.Reader {
	if x == nil || x.call == nil {
		return body
	}
	return budget.Pace(x.call, sdk.Call(x.call).Tenant, body)
}

// exchangeOf returns nil for the client's own requests.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// receive returns what the client is to have in a message's place, or nil. x is
// the exchange that it answers, if any. The client queues without limit, so
// notifications end here, and so does a flood of requests.
func (s *session) receive(m *message, x *exchange) *message {
	switch {
	case m.isAnswer() && x != nil:
		x.answer.CompareAndSwap(nil, m)
		standIn := &message{Version: m.Version, ID: m.ID, Result: json.RawMessage("{}")}
		if x.lists {
			standIn.Result = toolsWithHeaders(m.Result)
		}
		return standIn
	case m.Method == "notifications/progress":
		var p struct {
			ProgressToken, Message string
			Progress, Total        float64
		}
		_ = json.Unmarshal(m.Params, &p) // What is of the wrong type is left out.
		if ctx, ok := s.watchers.Load(p.ProgressToken); ok {
			sdk.Progress(ctx.(context.Context), p.Progress, p.Total, s.secrets.Text(p.Message))
		}
	case m.Method == "notifications/tools/list_changed":
		s.actions.Store(nil)
		s.changed()
	case m.isAnswer(), m.ID != nil && len(m.ID) < 1<<10 && s.requests.Allow():
		m.Params = nil // A ping has none, and all else is refused.
		return m
	}
	s.others.Add(1)
	return nil
}

// readLine returns the next line without its end. Of one that is over limit it
// returns the beginning and errTooLarge, and leaves the rest unread.
func readLine(r *bufio.Reader, limit int) (line []byte, err error) {
	for {
		piece, err := r.ReadSlice('\n')
		switch line = append(line, piece...); {
		case len(line) > limit:
			return line, errTooLarge
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil && len(line) == 0:
			return nil, err
		default:
			return bytes.TrimRight(line, "\r\n"), nil
		}
	}
}
