package conform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/hosting"
)

const (
	// concurrentCalls is how many calls run at once, unless the plugin allows fewer.
	concurrentCalls = 8
	// shortWait lets a slow call get under way before it is ended.
	shortWait = 250 * time.Millisecond
	// minSecret is the length below which a secret may be in a result by chance.
	minSecret = 8
)

type answer struct {
	call   Call
	result []byte
	took   time.Duration
}

// call keeps to the plugin's rate, since its upstream may be a real one.
func (c *checker) call(ctx context.Context, call Call, timeout time.Duration) (answer, error) {
	if err := c.pace.Wait(ctx); err != nil {
		return answer{}, err
	}
	start := time.Now()
	reply, err := c.session.Call(ctx, call, timeout)
	return answer{call, reply.Result, time.Since(start)}, err
}

func (c *checker) examples(ctx context.Context) (found []string) {
	d := c.session.Description()
	calls := slices.Clone(c.plan.Examples)
	for _, capability := range d.Capabilities {
		if c.session.IsAction(capability.Name) && !c.plan.RunActions {
			found = append(found, c.readExamples(capability)...)
			continue
		}
		for _, example := range capability.Examples {
			calls = append(calls, Call{Capability: capability.Name, Arguments: example})
		}
		// A raw capability cannot carry one.
		if !capability.Raw() && !slices.ContainsFunc(calls, func(call Call) bool { return call.Capability == capability.Name }) {
			found = append(found, fmt.Sprintf("%s has no example; add arguments that succeed (in Go, after the function in sdk.Capability or sdk.Action)", capability.Name))
		}
	}
	secrets := d.Settings.Secrets(c.plan.Settings)
	for _, call := range calls {
		if !c.mayRun(call) {
			continue
		}
		a, err := c.call(ctx, call, 0)
		switch _, answered := errors.AsType[*hosting.Failure](err); {
		case answered:
			found = append(found, fmt.Sprintf("%s gave %v; mend the capability, or the example", call, err))
		case err != nil:
			return append(found, fmt.Sprintf("%s: %v", call, err))
		case slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= minSecret && bytes.Contains(a.result, []byte(s)) }):
			found = append(found, fmt.Sprintf("%s has a secret setting in its result, which clients would see; leave it out", call))
		case !c.session.IsAction(call.Capability):
			c.answered = append(c.answered, a)
		}
	}
	return found
}

// slowest returns the slowest example of each capability.
func (c *checker) slowest() []answer {
	all := slices.SortedStableFunc(slices.Values(c.answered), func(a, b answer) int { return int((b.took - a.took) / time.Microsecond) })
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(a answer) bool {
		again := seen[a.call.Capability]
		seen[a.call.Capability] = true
		return again
	})
}

func (c *checker) deadlines(ctx context.Context) (found []string) {
	for _, a := range c.slowest() {
		// Any answer will do: a quick call may beat even this deadline.
		_, err := c.call(ctx, a.call, time.Millisecond)
		if _, answered := errors.AsType[*hosting.Failure](err); err != nil && !answered {
			return append(found, fmt.Sprintf("%s: %v", a.call, err))
		}
	}
	for _, call := range c.plan.Slow {
		if !c.mayRun(call) {
			continue
		}
		_, err := c.call(ctx, call, shortWait)
		switch failure, answered := errors.AsType[*hosting.Failure](err); {
		case err == nil:
			// It answered with what it had, as a plugin that merges others may.
		case !answered:
			return append(found, fmt.Sprintf("%s: %v", call, err))
		case failure.Code != "provider_timeout":
			found = append(found, fmt.Sprintf("%s gave %v at its deadline; report provider_timeout (in Go, return or wrap ctx.Err())", call, err))
		}
	}
	return found
}

func (c *checker) cancellation(ctx context.Context) []string {
	dropped := c.slowest()
	for _, call := range c.plan.Slow {
		if !c.session.IsAction(call.Capability) {
			dropped = append(dropped, answer{call: call, took: 2 * shortWait})
		}
	}
	for _, a := range dropped {
		if err := c.pace.Wait(ctx); err != nil {
			return problems(err)
		}
		ctx, cancel := context.WithCancel(ctx)
		timer := time.AfterFunc(a.took/2, cancel)
		_, _ = c.session.Call(ctx, a.call, 0)
		timer.Stop()
		cancel()
	}
	// The plugin hears of a cancellation a moment after the caller does.
	time.Sleep(shortWait / 5)
	for _, a := range c.slowest() {
		if _, err := c.call(ctx, a.call, 0); err != nil {
			return []string{fmt.Sprintf("after a cancelled call, %s gave %v; release what a call holds however it ends", a.call, err)}
		}
	}
	return nil
}

func (c *checker) concurrency(ctx context.Context) (found []string) {
	n := concurrentCalls
	if most := c.session.limits.Concurrency; most > 0 {
		n = min(n, most)
	}
	answers, errs := make([]answer, n), make([]error, n)
	for first := 0; first < len(c.answered); first += n {
		var calling sync.WaitGroup
		for i := range n {
			calling.Go(func() { answers[i], errs[i] = c.call(ctx, c.answered[(first+i)%len(c.answered)].call, 0) })
		}
		calling.Wait()
		for i, a := range answers {
			alone := c.answered[(first+i)%len(c.answered)]
			if errs[i] != nil {
				return []string{fmt.Sprintf("with %d calls at once, %s gave %v; guard what calls share, or declare a concurrency limit", n, alone.call, errs[i])}
			}
			if c.crossed(ctx, alone, a.result) {
				return []string{fmt.Sprintf("with %d calls at once, %s got the result of another; keep each call's data in its own variables", n, alone.call)}
			}
		}
	}
	if c.raced.Load() {
		found = append(found, "the race detector found a data race, shown in the plugin's log; guard what calls share")
	}
	return found
}

// crossed reports whether result belongs to another example. Results may
// change with time, so it counts only if the call alone still gives its first.
func (c *checker) crossed(ctx context.Context, alone answer, result []byte) bool {
	if bytes.Equal(result, alone.result) || !slices.ContainsFunc(c.answered, func(other answer) bool { return bytes.Equal(other.result, result) }) {
		return false
	}
	again, err := c.call(ctx, alone.call, 0)
	return err == nil && bytes.Equal(again.result, alone.result)
}
