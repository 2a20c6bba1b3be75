package sdk

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/protocol"
)

// progressEvery is the most often that a call's progress is sent.
const progressEvery = 200 * time.Millisecond

// Progress tells clients who watch the call how far it has come. total is zero
// if it is not known, and the message may be empty. Call it as often as you
// like, from any goroutine: only the latest counts.
func Progress(ctx context.Context, done, total float64, message string) {
	if r := callOf(ctx).reports; r != nil {
		r.progress(&protocol.Progress{Done: done, Total: total, Message: clip(message)})
	}
}

// Charge adds to what a call of a capability whose [Policy] is Metered costs, up
// to the policy's Units. A call that never charges costs all of those, and one
// that does not succeed costs nothing. It is safe for concurrent use.
func Charge(ctx context.Context, units int64) {
	if r := callOf(ctx).reports; r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.charged, r.units = true, min(r.units+uint64(max(units, 0)), math.MaxInt64)
	}
}

// reports is what a call tells the host beside its result.
type reports struct {
	mu          sync.Mutex // also orders sends
	charged     bool
	units       uint64
	attachments []*protocol.Attachment
	// send is nil if the host takes no progress, and once the call is over.
	send   func(*protocol.Progress)
	unsent *protocol.Progress
	sentAt time.Time
	// askForRoom blocks until the host has answered. It is nil if the host
	// grants none, and once it has been used.
	askForRoom func(size uint32) error
}

func (r *reports) progress(p *protocol.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unsent == nil && r.send != nil {
		time.AfterFunc(progressEvery-time.Since(r.sentAt), r.flush)
	}
	r.unsent = p
}

func (r *reports) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.send != nil {
		r.send(r.unsent)
	}
	r.unsent, r.sentAt = nil, time.Now()
}

// end stops progress, and returns what goes with a result.
func (r *reports) end() *protocol.CallResponse {
	r.mu.Lock()
	defer r.mu.Unlock()
	response := &protocol.CallResponse{Attachments: r.attachments}
	if r.send, r.attachments = nil, nil; r.charged {
		response.Units = new(r.units)
	}
	return response
}
