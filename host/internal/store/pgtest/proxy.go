package pgtest

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy is a network between a client and its database, which a test can break.
type Proxy struct {
	// URL names the database through the proxy.
	URL string

	cut    atomic.Pointer[cut]
	frozen atomic.Bool
	budget atomic.Int64
}

// Fate is what becomes of a COMMIT whose connection is cut.
type Fate int

// The fates.
const (
	Dropped Fate = iota // The server never gets it.
	Landed              // The server gets it, and its answer is lost.
	Late                // The server gets it a while after the client has given up.
)

type cut struct {
	fate Fate
	done chan struct{}
}

// NewProxy returns a proxy to a database of Server's, which ends with the test.
func NewProxy(t testing.TB, database string) *Proxy {
	t.Helper()
	u, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	target := u.Host
	u.Host = listener.Addr().String()
	p := &Proxy{URL: u.String()}
	t.Cleanup(func() {
		p.Thaw()
		_ = listener.Close()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, target)
		}
	}()
	return p
}

// CutCommit cuts the next connection that commits after changing an execution.
// The channel is closed once it has.
func (p *Proxy) CutCommit(fate Fate) <-chan struct{} {
	c := &cut{fate, make(chan struct{})}
	p.cut.Store(c)
	return c.done
}

// Freeze holds all bytes back until Thaw, as a network that has gone silent does.
func (p *Proxy) Freeze() { p.frozen.Store(true) }

// FreezeAfter freezes once clients have sent so many more bytes.
func (p *Proxy) FreezeAfter(bytes int64) { p.budget.Store(bytes) }

// Frozen reports whether bytes are being held back.
func (p *Proxy) Frozen() bool { return p.frozen.Load() }

// Thaw ends a Freeze.
func (p *Proxy) Thaw() { p.frozen.Store(false) }

// pump shows pass each piece that from sends, until either fails.
func (p *Proxy) pump(from net.Conn, pass func([]byte) bool) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		for p.frozen.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if err != nil || !pass(buffer[:n]) {
			return
		}
	}
}

func (p *Proxy) serve(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var both sync.WaitGroup
	defer both.Wait()
	defer server.Close()
	both.Go(func() {
		defer client.Close()
		p.pump(server, func(piece []byte) bool {
			_, err := client.Write(piece)
			return err == nil
		})
	})
	wroteExecution := false
	p.pump(client, func(piece []byte) bool {
		if left := p.budget.Load(); left > 0 && p.budget.Add(-int64(len(piece))) <= 0 {
			p.Freeze()
		}
		if !bytes.HasSuffix(piece, []byte("COMMIT\x00")) {
			wroteExecution = wroteExecution || bytes.Contains(piece, []byte(`"started_at":`))
		} else if wroteExecution {
			wroteExecution = false
			if c := p.cut.Swap(nil); c != nil {
				_ = client.Close()
				close(c.done)
				if c.fate == Late {
					time.Sleep(300 * time.Millisecond)
				}
				if c.fate != Dropped {
					_, _ = server.Write(piece)
				}
				return false
			}
		}
		_, err := server.Write(piece)
		return err == nil
	})
}
