// Package control is the private socket in the data folder, by which commands
// reach a running host. It speaks HTTP, and the folder's mode is its only guard.
// Both ends are the same binary, so the exchange is no stable interface.
//
// Start at Listen for the host, and at Client for a command.
package control

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/events"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting"
)

const (
	socketName = "control.sock"
	// maxSocketPath is a little under what any system allows.
	maxSocketPath = 100
)

// withSocket calls use with a path to the socket that is short enough to bind or dial.
func withSocket[T any](dataDir string, use func(network, path string) (T, error)) (none T, err error) {
	if path := filepath.Join(dataDir, socketName); len(path) <= maxSocketPath {
		return use("unix", path)
	}
	short, err := hosting.MkdirTemp("caphost")
	if err != nil {
		return none, err
	}
	defer func() { _ = os.RemoveAll(short) }()
	if err := os.Symlink(dataDir, filepath.Join(short, "d")); err != nil {
		return none, err
	}
	return use("unix", filepath.Join(short, "d", socketName))
}

// Listen serves the socket until stop is called. The caller must hold the data
// folder's lock, since a socket that is already there is replaced.
func Listen(dataDir string, state func(context.Context) status.Host, bus *events.Bus) (stop func(), err error) {
	path := filepath.Join(dataDir, socketName)
	_ = os.Remove(path)
	listener, err := withSocket(dataDir, net.Listen)
	if err != nil {
		return nil, err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // It may know only the short path.
	if err := os.Chmod(path, 0o600); err != nil {
		_ = listener.Close()
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/status", func(w http.ResponseWriter, r *http.Request) {
		_ = json.MarshalWrite(w, state(r.Context()), jsontext.AllowInvalidUTF8(true))
	})
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) { tail(w, r, bus) })
	mux.HandleFunc("/nats", func(w http.ResponseWriter, _ *http.Request) { pipe(w, bus) })
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	return func() {
		_ = server.Close()
		_ = os.Remove(path)
	}, nil
}

// tail sends each event as a line.
func tail(w http.ResponseWriter, r *http.Request, bus *events.Bus) {
	subscription, err := bus.Tail()
	if err != nil {
		http.Error(w, "NATS is unavailable: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer func() { _ = subscription.Unsubscribe() }()
	for http.NewResponseController(w).Flush() == nil {
		message, err := subscription.NextMsgWithContext(r.Context())
		if err != nil {
			return
		}
		_, _ = w.Write(append(message.Data, '\n'))
	}
}

// pipe joins the connection to the embedded NATS server.
func pipe(w http.ResponseWriter, bus *events.Bus) {
	server, err := bus.EmbeddedConn()
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer func() { _ = server.Close() }()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	_, _ = io.WriteString(client, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: nats\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
