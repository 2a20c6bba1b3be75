package verify

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

const (
	// maxPause is the longest that a busy source is waited for. A longer pause is its upstream's refusal, not its pace.
	maxPause = 5 * time.Second
	maxTries = 3
)

type searcher func(ctx context.Context, provider string, a scholarly.Arguments) (scholarly.Result, error)

// source is one provider, for the length of one call. It is asked one thing at
// a time, since the host refuses what would have to queue for long, and counts
// each refusal among the few children that a call may have.
type source struct {
	name string
	call searcher
	// slow is set once its pace has kept a question waiting.
	slow atomic.Bool

	turn chan struct{} // Whoever has put into it may use the rest.
	gap  time.Duration // between questions, as learnt from the host
	next time.Time
	// out is the failure after which it is not asked again.
	out *sdk.Error
}

func newSource(name string, call searcher) *source {
	return &source{name: name, call: call, turn: make(chan struct{}, 1)}
}

func outOfTime() *sdk.Error { return &sdk.Error{Kind: sdk.KindTimeout} }

func (s *source) ask(ctx context.Context, a scholarly.Arguments) (scholarly.Result, *sdk.Error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return scholarly.Result{}, outOfTime()
	}
	for try := 1; s.out == nil; try++ {
		if !waitUntil(ctx, s.next) {
			return scholarly.Result{}, outOfTime()
		}
		began := time.Now()
		result, err := s.call(ctx, s.name, a)
		if err == nil {
			s.next = began.Add(s.gap)
			return result, nil
		}
		failure, ok := errors.AsType[*sdk.Error](err)
		switch {
		case !ok:
			return scholarly.Result{}, &sdk.Error{Kind: sdk.KindFailed}
		case failure.Kind == sdk.KindBusy && failure.RetryAfter <= maxPause && try < maxTries:
			// The host rounds a wait up to whole seconds, and lets a call queue for what is left.
			s.gap, s.next = max(s.gap, failure.RetryAfter-time.Second), time.Now().Add(failure.RetryAfter)
			s.slow.Store(true)
		case failure.Kind == sdk.KindBusy, failure.Kind == sdk.KindTimeout:
			s.out = failure
		default:
			return scholarly.Result{}, failure
		}
	}
	return scholarly.Result{}, s.out
}

// waitUntil reports false, at once, if ctx would end first.
func waitUntil(ctx context.Context, t time.Time) bool {
	if deadline, ok := ctx.Deadline(); ctx.Err() != nil || ok && t.After(deadline) {
		return false
	}
	select {
	case <-time.After(time.Until(t)):
		return true
	case <-ctx.Done():
		return false
	}
}
