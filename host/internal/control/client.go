package control

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/caphost/caphost/host/internal/status"
)

// Client reaches the host that runs on a data folder.
type Client struct{ DataDir string }

// stream is a connection whose response's head has been read.
type stream struct {
	net.Conn
	body io.Reader
}

func (s stream) Read(p []byte) (int, error) { return s.body.Read(p) }

// get returns what the host sends for path, until ctx ends.
func (c Client) get(ctx context.Context, path string) (net.Conn, error) {
	conn, err := withSocket(c.DataDir, net.Dial)
	if refused, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("no host answers on the data folder %s (%w); start one with \"caphost serve\", or name its folder with --config or --data-dir", c.DataDir, refused.Err)
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// HTTP/1.0 has no chunks, so the body is simply the rest of the connection.
	_, _ = io.WriteString(conn, "GET "+path+" HTTP/1.0\r\n\r\n")
	rest := bufio.NewReader(conn)
	response, err := http.ReadResponse(rest, nil) //nolint:bodyclose // Its body is the connection.
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		reason, _ := io.ReadAll(rest)
		err = errors.New(string(bytes.TrimSpace(reason)))
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("asking the host: %w", err)
	}
	return stream{conn, rest}, nil
}

// Status asks the host how it is.
func (c Client) Status(ctx context.Context) (s status.Host, err error) {
	conn, err := c.get(ctx, "/status")
	if err != nil {
		return s, err
	}
	defer func() { _ = conn.Close() }()
	err = json.UnmarshalRead(conn, &s)
	return s, err
}

// Events returns the events that are published from now on, one on each line.
func (c Client) Events(ctx context.Context) (io.ReadCloser, error) { return c.get(ctx, "/events") }

// NATS returns a connection to the host's embedded server.
func (c Client) NATS() (net.Conn, error) { return c.get(context.Background(), "/nats") }
