package web

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/protocol"
)

// ReadTimeout is how long a client has to send its whole request.
const ReadTimeout = 15 * time.Second

// ReadBody returns a JSON body within the limits. envelope is how many levels
// of it lie around the arguments.
func ReadBody(w http.ResponseWriter, r *http.Request, envelope int) ([]byte, *call.Error) {
	tooLarge := func() ([]byte, *call.Error) {
		return nil, call.Errorf(call.RequestTooLarge, "the body is over 1 MiB; send less")
	}
	if r.ContentLength > protocol.MaxArguments {
		return tooLarge()
	}
	// A declared length earns only a little room until its bytes arrive.
	buf := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 16<<10)+bytes.MinRead))
	_, err := buf.ReadFrom(http.MaxBytesReader(w, r.Body, protocol.MaxArguments))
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
