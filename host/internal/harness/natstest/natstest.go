// Package natstest runs NATS servers as processes on loopback, so that a test
// can kill and pause them. They are built from the module that the host embeds.
package natstest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

var program = sync.OnceValues(func() (string, error) {
	path, err := exec.Command("go", "tool", "-n", "nats-server").Output()
	return strings.TrimSpace(string(path)), err
})

// Cluster is one server, or several that replicate.
type Cluster struct {
	Servers    []*Server
	URL, Token string
}

// Server is one server, whose process can be ended and started many times.
type Server struct {
	// Dir holds its streams.
	Dir  string
	t    testing.TB
	args []string
	cmd  *exec.Cmd
}

// Start returns size servers that are ready for streams, and end with the test.
func Start(t testing.TB, size int) *Cluster {
	t.Helper()
	c := &Cluster{Token: rand.Text()}
	urls := make([]string, 2*size) // for clients, then for each other
	for i := range urls {
		addr, err := pgtest.FreeAddr()
		if err != nil {
			t.Fatal(err)
		}
		urls[i] = "nats://" + addr
	}
	c.URL = strings.Join(urls[:size], ",")
	for i, url := range urls[:size] {
		s := &Server{t: t, Dir: t.TempDir()}
		s.args = []string{"-a", "127.0.0.1", "-p", url[strings.LastIndex(url, ":")+1:], "-n", fmt.Sprint("n", i), "-js", "-sd", s.Dir, "-auth", c.Token, "-l", filepath.Join(t.TempDir(), "log")}
		if size > 1 {
			s.args = append(s.args, "-cluster_name", "test", "-cluster", urls[size+i], "-routes", strings.Join(urls[size:], ","))
		}
		t.Cleanup(s.Kill)
		s.Start()
		c.Servers = append(c.Servers, s)
	}
	testenv.Eventually(t, func() error {
		return c.With(func(ctx context.Context, js jetstream.JetStream) error {
			_, err := js.AccountInfo(ctx)
			return err
		})
	})
	return c
}

// Block returns the nats block of a host that uses the cluster, with further
// lines inside it.
func (c *Cluster) Block(lines ...string) string {
	return fmt.Sprintf("\nnats {\n  url = %q\n  token = %q\n  replicas = %d\n  %s\n}\n", c.URL, c.Token, len(c.Servers), strings.Join(lines, "\n  "))
}

// With lends do a connection with all rights. The context is short, and suits only an attempt that is repeated.
func (c *Cluster) With(do func(context.Context, jetstream.JetStream) error) error {
	return With(do, c.URL, nats.Token(c.Token))
}

// With is Cluster.With for any server.
func With(do func(context.Context, jetstream.JetStream) error, url string, options ...nats.Option) error {
	conn, err := nats.Connect(url, append(options, nats.NoReconnect())...)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return do(ctx, js)
}

// Start starts the process, without waiting for it to be ready.
func (s *Server) Start() {
	s.t.Helper()
	path, err := program()
	if err == nil {
		s.cmd = exec.Command(path, s.args...)
		err = s.cmd.Start()
	}
	if err != nil {
		s.t.Fatalf("starting nats-server: %v", err)
	}
}

// Signal signals the process.
func (s *Server) Signal(signal os.Signal) { _ = s.cmd.Process.Signal(signal) }

// Kill is kill -9, and waits. It does nothing to a server that is not running.
func (s *Server) Kill() {
	if s.cmd != nil && s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
}
