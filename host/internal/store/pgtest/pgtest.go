// Package pgtest runs a PostgreSQL server of its own for a test or a
// benchmark: in a temporary folder, on loopback, and with a password. It needs
// initdb and postgres on PATH, and a Pooler needs pgbouncer.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// Server is one server. Only Database is safe for concurrent use.
type Server struct {
	// Addr stays the same across restarts.
	Addr     string
	Password string

	dir      string
	settings []string
	account  *syscall.SysProcAttr
	process  *os.Process
	exited   chan struct{}
}

// Start returns a running server that ends with the test, or skips the test.
// It does not sync, since a test can kill a server but not its machine.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	testenv.Program(t, "initdb")
	s, err := New(append([]string{"fsync=off", "shared_buffers=64MB", "max_connections=400"}, settings...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// New returns a running server with PostgreSQL's defaults, but for settings of
// the form name=value. The caller must Close it.
func New(settings ...string) (_ *Server, err error) {
	s := &Server{Password: rand.Text(), settings: settings}
	if s.dir, err = os.MkdirTemp("", "caphost-pg-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	password := filepath.Join(s.dir, "password")
	if err := os.WriteFile(password, []byte(s.Password), 0o600); err != nil {
		return nil, err
	}
	if s.account, err = account(s.dir, password); err != nil {
		return nil, err
	}
	initdb := s.command("initdb", "--no-sync", "--username=caphost", "--pwfile="+password, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C")
	if output, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, output)
	}
	if s.Addr, err = FreeAddr(); err != nil {
		return nil, err
	}
	return s, s.Resume()
}

// FreeAddr returns a loopback address that a server can leave and come back
// to: its port is below those that the system hands to outgoing connections.
func FreeAddr() (addr string, err error) {
	for range 100 {
		var random [2]byte
		_, _ = rand.Read(random[:])
		var l net.Listener
		if l, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 12000+int(random[0]%78)<<8+int(random[1]))); err == nil {
			return l.Addr().String(), l.Close()
		}
	}
	return "", err
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.account
	return cmd
}

// Resume starts a stopped server, and returns once it takes connections.
func (s *Server) Resume() error {
	host, port, _ := net.SplitHostPort(s.Addr)
	args := []string{"-h", host, "-p", port, "-k", ""}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command("postgres", args...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	for giveUp := time.After(2 * time.Minute); ; {
		if err = s.exec(`SELECT 1`); err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-giveUp:
		}
		return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, s.Log())
	}
}

// PID returns the id of the server's first process.
func (s *Server) PID() int { return s.process.Pid }

// Log returns all that the server has logged.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

// Stop shuts the server down in good order, ending its sessions.
func (s *Server) Stop() { s.end(syscall.SIGINT) }

// Crash ends the server at once, losing whatever it had only in memory.
func (s *Server) Crash() { s.end(syscall.SIGQUIT) }

func (s *Server) end(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal)
		<-s.exited
	}
}

// Close ends the server and deletes its files.
func (s *Server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}

// Database creates an empty database and returns its URL. Options are those
// of CREATE DATABASE.
func (s *Server) Database(t testing.TB, options ...string) (url string) {
	t.Helper()
	name := "db_" + strings.ToLower(rand.Text()[:10])
	if err := s.exec(`CREATE DATABASE ` + name + ` TEMPLATE template0 ` + strings.Join(options, " ")); err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}

func (s *Server) url(database string) string {
	return "postgres://caphost:" + s.Password + "@" + s.Addr + "/" + database + "?sslmode=disable"
}

func (s *Server) exec(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}
