package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/sdk/budget"
)

// gracePerConn, times the limit, is how long a new connection has to show its key,
// however many others are waiting to be read. So at least 5,000 are accepted in a second.
const gracePerConn = 200 * time.Microsecond

// manyConns is how many connections can all send at once without holding up another's call for long.
const manyConns = 256

// Conns is a listener that keeps its connections within a limit, and goes on
// accepting: at the limit it closes some of whoever has most. Those that
// have shown no key count as one client. Give it to its server with Attach.
type Conns struct {
	*net.TCPListener
	limit int
	// crowded is told whose connections were closed.
	crowded func(error)

	mu   sync.Mutex
	open map[*conn]bool
	// many is whether that is over manyConns.
	many atomic.Bool
}

type conn struct {
	*net.TCPConn
	all      *Conns
	accepted time.Time
	tenant   atomic.Pointer[string]
	// used is when it was accepted, or its latest request began or ended.
	used atomic.Int64
	busy atomic.Bool
}

// Limit returns l with at most limit connections.
func Limit(l *net.TCPListener, limit int, crowded func(error)) *Conns {
	return &Conns{TCPListener: l, limit: limit, crowded: crowded, open: map[*conn]bool{}}
}

// Accept implements net.Listener.
func (l *Conns) Accept() (net.Conn, error) {
	accepted, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	limitUnsent(accepted)
	c := &conn{TCPConn: accepted, all: l, accepted: time.Now()}
	c.tenant.Store(new(string))
	c.used.Store(time.Now().UnixNano())
	l.mu.Lock()
	var whose string
	var victims []*conn
	for len(l.open) >= l.limit {
		if whose, victims = l.victims(); victims != nil {
			break
		}
		l.mu.Unlock()
		time.Sleep(l.grace() / 32)
		l.mu.Lock()
	}
	l.open[c] = true
	l.many.Store(len(l.open) > manyConns)
	l.mu.Unlock()
	for _, victim := range victims {
		_ = victim.Close()
	}
	if victims != nil {
		l.crowded(fmt.Errorf("there are %d, the most for this listener, so some %s were closed", l.limit, whose))
	}
	return c, nil
}

func (l *Conns) grace() time.Duration { return time.Duration(l.limit) * gracePerConn }

// victims picks several at once, since it must look at all to pick one. The idle
// go first, and the oldest among them. There are none while all are new.
func (l *Conns) victims() (whose string, victims []*conn) {
	type candidate struct {
		*conn
		rank int64
	}
	byTenant := map[string][]candidate{}
	for c := range l.open {
		rank := c.used.Load()
		if c.busy.Load() {
			rank += int64(24 * time.Hour)
		}
		tenant := *c.tenant.Load()
		byTenant[tenant] = append(byTenant[tenant], candidate{c, rank})
	}
	tenant := slices.MaxFunc(slices.Collect(maps.Keys(byTenant)), func(a, b string) int { return len(byTenant[a]) - len(byTenant[b]) })
	most := byTenant[tenant]
	some := 1 + len(most)/64
	if since := time.Now().Add(-l.grace()); tenant == "" {
		most = slices.DeleteFunc(most, func(c candidate) bool { return c.accepted.After(since) })
	}
	slices.SortFunc(most, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
	for _, c := range most[:min(some, len(most))] {
		victims = append(victims, c.conn)
	}
	if tenant == "" {
		return "that had shown no key", victims
	}
	return fmt.Sprintf("of the tenant %q", tenant), victims
}

func (c *conn) Close() error {
	c.all.mu.Lock()
	delete(c.all.open, c)
	c.all.many.Store(len(c.all.open) > manyConns)
	c.all.mu.Unlock()
	return c.TCPConn.Close()
}

type connKey struct{}

// Attach lets a server say whose each connection is, and whether it is idle.
func Attach(server *http.Server) {
	ours := func(c net.Conn) *conn {
		if secure, ok := c.(*tls.Conn); ok {
			c = secure.NetConn()
		}
		return c.(*conn)
	}
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, ours(c))
	}
	server.ConnState = func(c net.Conn, state http.ConnState) {
		ours(c).busy.Store(state == http.StateActive)
		ours(c).used.Store(time.Now().UnixNano())
	}
}

// own makes a request's connection the tenant's. Among many, it waits for the tenant's turn.
func own(r *http.Request, tenant string) {
	c, ok := r.Context().Value(connKey{}).(*conn)
	if !ok {
		return
	}
	if *c.tenant.Load() != tenant {
		c.tenant.Store(new(tenant))
	}
	if c.all.many.Load() {
		budget.Turn(tenant, 0)
	}
}
