package hosting_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

func order(text string) *protocol.CallRequest {
	return &protocol.CallRequest{Capability: "do", Arguments: fmt.Appendf(nil, `{"text":%q}`, text), TimeoutMs: 600_000}
}

// Calls share a stream, and some leave it: each must get its own end and disturb no other.
func TestCallsThatShareAStreamEachGetTheirOwnAnswer(t *testing.T) {
	p := launch(t)
	var all sync.WaitGroup
	for n := range 400 {
		all.Go(func() {
			random := rand.New(rand.NewPCG(19, uint64(n)))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			copies := []int{1, 1, protocol.MaxPart/5 - 3 + random.IntN(5), 50_000}[random.IntN(4)]
			request, want := order(fmt.Sprintf("repeat %d %05d", copies, n)), fmt.Sprintf(`{"text":"%s"}`, strings.Repeat(fmt.Sprintf("%05d", n), copies))
			var hooks hosting.Hooks
			var wantErr error
			switch random.IntN(6) {
			case 0:
				hooks.Room = func(int) bool { return true }
			case 1:
				request, hooks.Room, wantErr = order("repeat 50000 x"), func(int) bool { return false }, hosting.ErrNoRoom
			case 2: // It is cancelled once it has moved.
				request, hooks.Progress, wantErr = order(fmt.Sprint("wait ", n)), func(hosting.Progress) { cancel() }, context.Canceled
			case 3:
				request.Subject, wantErr = "\xff", errors.New("invalid UTF-8")
			}
			reply, err := p.Call(ctx, request, hooks)
			switch {
			case wantErr == nil && (err != nil || string(reply.Result) != want):
				t.Errorf("call %d got %.40s, %v", n, reply.Result, err)
			case wantErr != nil && (err == nil || !strings.Contains(err.Error(), wantErr.Error())):
				t.Errorf("call %d ended with %v, want %v", n, err, wantErr)
			}
		})
	}
	all.Wait()
}

func TestTheHostsCancellingReachesThePlugin(t *testing.T) {
	p := launch(t)
	for name, hooks := range map[string]hosting.Hooks{"batched": {}, "moved": {Progress: func(hosting.Progress) {}}} {
		ctx, cancel := context.WithCancel(t.Context())
		var call sync.WaitGroup
		call.Go(func() { _, _ = p.Call(ctx, order("wait "+name), hooks) })
		p.logged(t, "INFO waiting "+name)
		cancel()
		call.Wait()
		p.logged(t, "INFO stopped "+name)
	}
	if got := p.do(t, "still there"); got != "still there" {
		t.Errorf("the next call got %q", got)
	}
}
