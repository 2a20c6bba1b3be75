package web

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/sdk/budget"
)

// hurry is how long a client has for a call's answer while its tenant's other
// answers, which it has not taken, fill its share.
const hurry = 2 * time.Second

// Writer answers one request of a tenant, within the tenant's share of the bytes
// of bodies and replies. Close it afterwards.
type Writer struct {
	http.ResponseWriter
	request *http.Request
	pools   *shares.Pools
	tenant  string
	body    budget.Hold
	read    budget.Hold
	inserts []Insert
}

// For returns the Writer of a request that has shown its key.
func For(w http.ResponseWriter, r *http.Request, pools *shares.Pools, tenant string) *Writer {
	own(r, tenant)
	return &Writer{ResponseWriter: w, request: r, pools: pools, tenant: tenant}
}

// Unwrap is for http.ResponseController.
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Close gives back all that the request holds.
func (w *Writer) Close() {
	w.body.Release()
	w.read.Release()
}

// AwaitRead waits for the tenant's turn to query the store, which lasts until the answer begins.
func (w *Writer) AwaitRead(ctx context.Context) (err error) {
	w.read, err = w.pools.Reads.Take(ctx, w.tenant, 1)
	return err
}

// Write implements http.ResponseWriter.
func (w *Writer) Write(data []byte) (int, error) {
	w.Close() // A client may be slow to take it.
	return w.ResponseWriter.Write(data)
}

// Insert is a part of a large result that belongs in a body.
type Insert struct {
	// At is where, in the body's last piece.
	At   int
	Part call.Part
	// Quoted puts it inside a JSON string.
	Quoted bool
	// Read returns a part's first bytes, up to call.PieceSize of them.
	Read func(context.Context, call.Part) ([]byte, error)
}

// Insert has the next Send stream a part into its body. Give them in order.
func (w *Writer) Insert(part Insert) { w.inserts = append(w.inserts, part) }

var jsonType = []string{"application/json"}

// Send answers with a JSON body. It may come in pieces, of which all but the
// last are shared with other requests.
func Send(w http.ResponseWriter, status int, body ...[]byte) {
	shared, last := body[:len(body)-1], body[len(body)-1]
	size := int64(0)
	for _, piece := range body {
		size += int64(len(piece))
	}
	var inserts []Insert
	tenants, _ := w.(*Writer)
	if tenants != nil {
		inserts, tenants.inserts = tenants.inserts, nil
		if held := len(last) + 24*len(shared); held > shares.Small && inserts == nil { // 24 is the size of a slice.
			room, ok := tenants.pools.Replies.Try(tenants.tenant, int64(held))
			defer room.Release()
			if !ok && tenants.request.Method == http.MethodGet {
				Fail(w, call.Errorf(call.Overloaded, "this tenant has too many answers that it has not read; read or close those, and ask again").After(time.Second))
				return
			} else if !ok {
				setWriteDeadline(w, time.Now().Add(hurry))
			}
		}
	}
	known := true
	for _, insert := range inserts {
		size, known = size+insert.Part.To-insert.Part.From, known && !insert.Quoted
	}
	if w.Header()["Content-Type"] = jsonType; known {
		w.Header()["Content-Length"] = []string{strconv.FormatInt(size, 10)}
	}
	w.WriteHeader(status)
	for _, piece := range shared {
		_, _ = w.Write(piece) // A client that has gone can read its execution back.
	}
	sent := 0
	for _, insert := range inserts {
		_, _ = w.Write(last[sent:insert.At])
		for sent = insert.At; insert.Part.From < insert.Part.To; {
			if err := tenants.sendPiece(&insert); err != nil {
				panic(http.ErrAbortHandler) // The client must not take what it has for the whole.
			}
		}
	}
	_, _ = w.Write(last[sent:])
}

// quoter escapes all that a string cannot hold of a valid JSON text. It goes by
// bytes, so a piece may end inside a character.
var quoter = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// sendPiece sends the first piece of what is left of an insert. While it waits
// for room it holds nothing, so connections that read nothing cost only their own.
func (w *Writer) sendPiece(insert *Insert) error {
	ctx, size := w.request.Context(), int64(call.PieceSize)
	if insert.Quoted {
		size *= 2
	}
	done := Waiting(w)
	room, err := w.pools.Replies.Take(ctx, w.tenant, size)
	if err != nil {
		return err
	}
	defer room.Release()
	piece, err := insert.Read(ctx, insert.Part)
	if done(); err != nil {
		return err
	}
	if insert.Part.From += int64(len(piece)); insert.Quoted {
		piece = []byte(quoter.Replace(string(piece)))
	}
	_, err = w.Write(piece)
	return err
}

// WriteTimeout is how long a client has to take an answer, or each piece of a
// large one, beyond the time that its request and its call may have used.
const WriteTimeout = time.Minute

// Waiting stops the clock on the answer until done is called, for a wait that
// has a bound of its own.
func Waiting(w http.ResponseWriter) (done func()) {
	setWriteDeadline(w, time.Time{})
	return func() { setWriteDeadline(w, time.Now().Add(WriteTimeout)) }
}

func setWriteDeadline(w http.ResponseWriter, at time.Time) {
	_ = http.NewResponseController(w).SetWriteDeadline(at) // It fails only once the client has gone.
}
