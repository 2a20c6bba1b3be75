package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// PoolModes are the values of pgbouncer's pool_mode that caphost works with.
var PoolModes = []string{"session", "transaction"}

// Pooler is a pgbouncer in front of all the databases of a Server.
type Pooler struct {
	server *Server
	addr   string
}

// Pooler returns a running pgbouncer that ends with the test, or skips the
// test. It has pgbouncer's defaults, but for settings of the form name=value.
func (s *Server) Pooler(t testing.TB, mode string, settings ...string) *Pooler {
	t.Helper()
	program := testenv.Program(t, "pgbouncer")
	addr, err := FreeAddr()
	succeed(t, err)
	dir, err := os.MkdirTemp(s.dir, "pooler-")
	succeed(t, err)
	host, port, _ := net.SplitHostPort(addr)
	serverHost, serverPort, _ := net.SplitHostPort(s.Addr)
	config, users := filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "users")
	succeed(t, os.WriteFile(users, fmt.Appendf(nil, "\"caphost\" %q\n", s.Password), 0o600))
	succeed(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = %s
%s
`, serverHost, serverPort, host, port, users, mode, strings.Join(settings, "\n")), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	succeed(t, err)
	defer log.Close()

	cmd := exec.Command(program, config)
	cmd.Dir, cmd.Stderr = dir, log
	cmd.SysProcAttr, err = account(dir, config, users)
	succeed(t, err)
	succeed(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of pgbouncer's log:\n%s", text[max(len(text)-3000, 0):])
		}
	})
	p := &Pooler{s, addr}
	testenv.Eventually(t, func() error {
		conn, err := pgx.Connect(t.Context(), p.URL(s.url("postgres")))
		if err != nil {
			return err
		}
		return conn.Close(context.Background())
	})
	return p
}

// URL names one of the server's databases through the pooler.
func (p *Pooler) URL(database string) string {
	return strings.Replace(database, "@"+p.server.Addr+"/", "@"+p.addr+"/", 1)
}

// Database is Server.Database, through the pooler.
func (p *Pooler) Database(t testing.TB, options ...string) (url string) {
	t.Helper()
	return p.URL(p.server.Database(t, options...))
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
