package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// readStdout passes on the server's messages until there can be no more. Any
// other line, such as a banner, goes to the log.
func (p *process) readStdout(stdout io.Reader) {
	lines := bufio.NewReaderSize(stdout, 64<<10)
	for p.session.life.Err() == nil {
		line, err := readLine(lines, maxMessage)
		if errors.Is(err, errTooLarge) {
			p.session.end(err)
		}
		if err != nil {
			break
		}
		messages := parse(line)
		// A prompt or a banner with no line end stands before the next message.
		if start := bytes.Index(line, []byte(`{"`)); messages == nil && start > 0 {
			if messages = parse(line[start:]); messages != nil {
				p.note("stdout", line[:start])
			}
		}
		if messages == nil {
			p.session.others.Add(1)
			p.note("stdout", line)
		}
		for _, m := range messages {
			p.pass(m)
		}
	}
	_, _ = io.Copy(io.Discard, lines) // The end shows that no process is left.
}

func (p *process) pass(m *message) {
	var x *exchange
	if m.isAnswer() {
		if waiting, ok := p.waiting.Load(string(bytes.Trim(m.ID, `"`))); ok {
			x, m.ID = waiting.(*exchange), bytes.Trim(m.ID, `"`)
		}
	}
	if m = p.session.receive(m, x); m == nil {
		return
	}
	if decoded, err := jsonrpc.DecodeMessage(m.encode()); err == nil {
		select {
		case p.incoming <- decoded:
		case <-p.session.life.Done():
		}
	}
}

// Connect implements mcp.Transport. Closing the connection leaves the process running.
func (p *process) Connect(context.Context) (mcp.Connection, error) {
	closed := make(chan struct{})
	return &pipes{p, closed, sync.OnceFunc(func() { close(closed) })}, nil
}

// pipes is an mcp.Connection. The client's own ends at a banner, and its writes
// ignore their deadline when a server does not read.
type pipes struct {
	*process
	closed chan struct{}
	close  func()
}

func (c *pipes) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case m := <-c.incoming:
		return m, nil
	case <-c.closed:
		return nil, io.EOF
	case <-c.session.life.Done():
		return nil, context.Cause(c.session.life)
	}
}

func (c *pipes) Write(ctx context.Context, m jsonrpc.Message) error {
	text, err := jsonrpc.EncodeMessage(m)
	if err != nil {
		return err
	}
	life := c.session.life
	select {
	case c.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-life.Done():
		return context.Cause(life)
	}
	x := new(exchange)
	if request, ok := m.(*jsonrpc.Request); ok && request.IsCall() && exchangeOf(ctx) != nil {
		id := fmt.Sprint(request.ID.Raw())
		x = exchangeOf(ctx)
		c.waiting.Store(id, x)
		context.AfterFunc(ctx, func() { c.waiting.Delete(id) })
	}
	x.sent.Store(true)
	written := make(chan struct{})
	// A line that was begun is finished, or the next would be joined to it.
	go func() {
		defer func() { <-c.writing }()
		if n, err := c.stdin.Write(append(text, '\n')); err != nil {
			x.sent.Store(n > 0)
			c.lost("closed its input")
			return
		}
		close(written)
	}()
	select {
	case <-written:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-life.Done():
		return context.Cause(life)
	}
}

func (c *pipes) Close() error {
	c.close()
	return nil
}

func (*pipes) SessionID() string { return "" }
