package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	// ReadTimeout is how long a client has to send its whole request.
	ReadTimeout = 15 * time.Second
	// bodyWait is how long a large body waits for room, unread.
	bodyWait = 10 * time.Second
)

// ReadBody returns a JSON body within the limits. envelope is how many levels
// of it lie around the arguments. Of a Writer's request, a large body first waits for room.
func ReadBody(w http.ResponseWriter, r *http.Request, envelope int) ([]byte, *call.Error) {
	tooLarge := func() ([]byte, *call.Error) {
		return nil, call.Errorf(call.RequestTooLarge, "the body is over 1 MiB; send less")
	}
	if r.ContentLength > protocol.MaxArguments {
		return tooLarge()
	}
	tenants, _ := w.(*Writer)
	if tenants != nil {
		w = tenants.ResponseWriter // MaxBytesReader knows only the server's own.
	}
	buf, body := new(bytes.Buffer), http.MaxBytesReader(w, r.Body, protocol.MaxArguments)
	var err error
	// One that says that it is large waits with no buffer, and before "100 Continue".
	large := r.ContentLength > shares.Small
	if !large {
		buf.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
		_, err = buf.ReadFrom(io.LimitReader(body, shares.Small+1))
		large = err == nil && buf.Len() > shares.Small
	}
	if large {
		if tenants != nil && !tenants.roomForBody(buf) {
			w.Header().Set("Connection", "close") // or the answer would wait for the rest of the body
			return nil, call.Errorf(call.Overloaded, "the host has no room for another large request of this tenant's; "+call.Resend).After(time.Second)
		}
		_, err = buf.ReadFrom(body)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge()
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, call.Errorf(call.InvalidArgument, "the body did not arrive within %s; send it again, at once", ReadTimeout)
	case err != nil:
		return nil, call.Errorf(call.InvalidArgument, "the body was cut short; send it again")
	case call.TooDeep(buf.Bytes(), call.MaxDepth+envelope):
		return nil, call.NestedTooDeep()
	}
	return bytes.TrimPrefix(buf.Bytes(), []byte("\ufeff")), nil
}

// roomForBody makes room in the budget, and in buf, for the rest of a body. The
// wait does not count against the client.
func (w *Writer) roomForBody(buf *bytes.Buffer) (ok bool) {
	size := w.request.ContentLength
	if size < 0 {
		size = protocol.MaxArguments
	}
	if w.body, ok = w.pools.Bodies.Try(w.tenant, size); !ok {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Time{})
		w.body, ok = w.pools.Bodies.Within(w.request.Context(), bodyWait, w.tenant, size)
		_ = control.SetReadDeadline(time.Now().Add(ReadTimeout))
	}
	if ok {
		buf.Grow(int(size) - buf.Len() + bytes.MinRead)
	}
	return ok
}
