// Package throttle limits the rate of requests that show no key. Start at Limiter.Admit.
package throttle

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// generation is how many clients the limiter takes in before it forgets those
// that it has not seen among the last so many. Whoever has the addresses to
// push a client out has the addresses to pass the limit anyway.
const generation = 1 << 15

// Limiter keeps the time of each admitted request: a token bucket would let
// twice the limit through in one period. The zero value is ready.
type Limiter[Client comparable] struct {
	mu            sync.Mutex
	epoch         time.Time
	recent, older map[Client][]time.Duration // since epoch, oldest first
}

// Admit counts a request and returns 0, or else how long the client must wait.
func (l *Limiter[Client]) Admit(client Client, now time.Time, limit int, period time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recent == nil {
		l.epoch, l.recent = now, map[Client][]time.Duration{}
	}
	times, ok := l.recent[client]
	if !ok {
		if times = l.older[client]; len(l.recent) == generation {
			l.older, l.recent = l.recent, map[Client][]time.Duration{}
		}
	}
	at := now.Sub(l.epoch)
	for len(times) > 0 && at-times[0] >= period {
		times = times[1:]
	}
	if len(times) >= limit {
		l.recent[client] = times
		return times[len(times)-limit] + period - at
	}
	l.recent[client] = append(times, at)
	return 0
}

// ClientOf returns the address that a request counts against; for IPv6, its /64.
func ClientOf(r *http.Request, proxies []netip.Prefix) netip.Addr {
	trusted := func(addr netip.Addr) bool {
		return slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(addr) })
	}
	client := parseAddr(r.RemoteAddr)
	if trusted(client) {
		// Each proxy appends its peer, so all to the left of the first address
		// that is not a proxy's is the client's own invention.
		for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
			if addr := parseAddr(strings.TrimSpace(hop)); !trusted(addr) {
				if addr.IsValid() {
					client = addr
				}
				break
			}
		}
	}
	if client.Is6() {
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}

// parseAddr reads an address with or without a port; if it cannot, the result is not valid.
func parseAddr(s string) netip.Addr {
	addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(s, "["), "]"))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(s)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}
