package admission

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limiter holds a tenant to its rate, and lets it spend a whole period's calls
// at once. The zero value has no limit. It is safe for concurrent use.
type Limiter struct {
	mu     sync.Mutex
	bucket *rate.Limiter
}

// SetRate changes the rate without refilling what has been spent.
func (l *Limiter) SetRate(r Rate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch perSecond := rate.Limit(float64(r.Calls) / r.Per.Seconds()); {
	case r.Calls == 0:
		l.bucket = nil
	case l.bucket == nil:
		l.bucket = rate.NewLimiter(perSecond, r.Calls)
	default:
		l.bucket.SetLimit(perSecond)
		l.bucket.SetBurst(r.Calls)
	}
}

// Take spends one call, or says how long until there is one to spend.
func (l *Limiter) Take() (wait time.Duration, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bucket == nil || l.bucket.Allow() {
		return 0, true
	}
	return time.Duration((1 - l.bucket.Tokens()) / float64(l.bucket.Limit()) * float64(time.Second)), false
}
