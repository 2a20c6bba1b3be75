package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/caphost/caphost/sdk/budget"
)

const (
	// listenPause follows the end of the server's own stream, and doubles up to relistEvery while it stays away.
	listenPause = time.Second
	maxEventID  = 1 << 10
)

// relay copies a stream of server-sent events, with what receive makes of each
// message. id is that of the request whose reply it is, or nil.
func (w web) relay(to io.Writer, from io.Reader, id json.RawMessage, x *exchange) {
	from = x.paced(from)
	lines := bufio.NewReader(from)
	var data, fields []byte
	for {
		line, err := readLine(lines, maxMessage-len(data))
		if errors.Is(err, errTooLarge) && x != nil {
			x.broken.Store(&err)
		}
		if errors.Is(err, errTooLarge) && id != nil { // Without an answer, the client would ask for it again.
			failure := message{Version: "2.0", ID: id, Error: &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}}
			_, _ = fmt.Fprintf(to, "data: %s\n\n", failure.encode())
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return
		case string(name) == "data":
			data = append(append(data, value...), '\n')
		case (string(name) == "id" || string(name) == "retry") && len(fields)+len(line) < maxEventID:
			fields = append(append(fields, line...), '\n')
		case len(line) == 0:
			for _, m := range parse(data) {
				if m.isAnswer() && !answers(m, id) {
					w.others.Add(1)
				} else if m = w.receive(m, x); m != nil {
					_, _ = fmt.Fprintf(to, "data: %s\n\n", m.encode()) // The client stops reading once it has its answer.
				}
			}
			if len(fields) > 0 {
				_, _ = to.Write(append(fields, '\n'))
			}
			if paced, ok := from.(*budget.Paced); ok {
				paced.Dropped()
			}
			if data, fields = nil, nil; err != nil {
				return
			}
		}
	}
}

// listen answers the client's request for the server's own stream, at once and
// with one that lasts as long as the session. Left to itself the client waits
// for its headers without limit, and ends the session if a proxy keeps cutting it.
func (w web) listen(original *http.Request) *http.Response {
	filtered, events := io.Pipe()
	request := original.Clone(w.life)
	go func() {
		defer func() { _ = events.Close() }()
		w.follow(request, events)
		<-w.life.Done()
	}()
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {eventStream}}, Body: filtered, Request: original}
}

// follow returns if the server has no such stream, or has lost the session.
func (w web) follow(request *http.Request, events io.Writer) {
	for pause, worked := listenPause, false; ; pause = min(2*pause, relistEvery) {
		began := time.Now()
		response, err := w.send(request.Clone(w.life))
		refusal, refused := errors.AsType[*statusError](err)
		switch {
		case refused && worked && refusal.lostSession():
			w.retire()
			return
		case refused && !worked && refusal.status < http.StatusInternalServerError:
			return
		case err == nil && mediaType(response) != eventStream:
			_ = response.Body.Close()
			return
		case err == nil:
			if worked {
				w.changed() // A notification may have been missed.
			}
			w.relay(events, response.Body, nil, nil)
			_ = response.Body.Close()
			if worked = true; time.Since(began) > pause {
				pause = listenPause
			}
		}
		if within(pause, w.wanted.Done()) {
			return
		}
	}
}
