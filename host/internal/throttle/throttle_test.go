package throttle

import (
	"net/http"
	"net/netip"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestLimiterAdmitsExactlyTheLimitInAnyPeriod(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l Limiter[netip.Addr]
		limit, now := rapid.IntRange(1, 5).Draw(t, "limit"), time.Unix(0, 0)
		admitted := map[byte][]time.Time{}
		for range 60 {
			now = now.Add(time.Duration(rapid.IntRange(0, 20).Draw(t, "pause")) * time.Second)
			client := rapid.ByteMax(1).Draw(t, "client")
			var want time.Duration
			if times := admitted[client]; len(times) >= limit {
				want = max(0, times[len(times)-limit].Add(time.Minute).Sub(now))
			}
			if got := l.Admit(netip.AddrFrom4([4]byte{client}), now, limit, time.Minute); got != want {
				t.Fatalf("told to wait %v, want %v", got, want)
			}
			if want == 0 {
				admitted[client] = append(admitted[client], now)
			}
		}
	})
}

func TestAMillionAddressesNeitherGrowTheLimiterNorFreeABusyClient(t *testing.T) {
	var l Limiter[netip.Addr]
	busy, now := netip.MustParseAddr("192.0.2.1"), time.Now()
	l.Admit(busy, now, 1, time.Minute)
	for i := range 1_000_000 {
		l.Admit(netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}), now, 1, time.Minute)
		if i%10_000 == 0 && l.Admit(busy, now, 1, time.Minute) == 0 {
			t.Fatalf("the busy client was forgotten after %d others", i)
		}
	}
	if held := len(l.recent) + len(l.older); held > 2*generation {
		t.Errorf("holds %d clients", held)
	}
}

func TestClientAddress(t *testing.T) {
	proxies := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	for _, c := range []struct {
		peer      string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:1", []string{"192.0.2.9"}, "192.0.2.1"},
		{"10.0.0.1:1", nil, "10.0.0.1"},
		{"10.0.0.1:1", []string{"192.0.2.9, 192.0.2.1,10.0.0.2"}, "192.0.2.1"},
		{"[::ffff:10.0.0.1]:1", []string{"192.0.2.9", "192.0.2.1:4711"}, "192.0.2.1"},
		{"10.0.0.1:1", []string{"192.0.2.9, unknown"}, "10.0.0.1"},
		{"10.0.0.1:1", []string{"[2001:db8::1:2]"}, "2001:db8::"},
		{"[2001:db8:0:1:a:b:c:d%eth0]:1", nil, "2001:db8:0:1::"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		if got := ClientOf(r, proxies).String(); got != c.want {
			t.Errorf("%s forwarding %q counts as %s", c.peer, c.forwarded, got)
		}
	}
}
