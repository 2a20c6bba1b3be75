//go:build unix

package cluster

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// freePorts returns the first of ten ports in a row that nothing listens on.
func freePorts() int {
	for {
		first := must.Get(net.ResolveTCPAddr("tcp", must.Get(pgtest.FreeAddr()))).Port
		if portsInUse(first) == 0 {
			return first
		}
	}
}

func portsInUse(first int) (n int) {
	for port := range 10 {
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+port)); err != nil {
			n++
		} else {
			_ = l.Close()
		}
	}
	return n
}

// TestExample runs examples/cluster/run.sh, and pastes what it prints into a shell.
func TestExample(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"initdb", "bash", "openssl", "curl"} {
		testenv.Program(t, name)
	}
	dir := must.Get(os.MkdirTemp("", "caphost cluster ")) // PostgreSQL's user must be able to reach it.
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	port := freePorts()
	script := exec.Command(filepath.Join(harness.Root(), "examples", "cluster", "run.sh"), dir)
	script.Env, script.Stderr = append(os.Environ(), "CAPHOST="+harness.Caphost(t), fmt.Sprint("PORT=", port)), t.Output()
	lines := bufio.NewScanner(must.Get(script.StdoutPipe()))
	if err := script.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = script.Process.Signal(syscall.SIGINT)
		if err := script.Wait(); err != nil || portsInUse(port) > 0 {
			t.Errorf("after an interrupt: %v, with %d ports still in use", err, portsInUse(port))
		}
	}()
	var pasted string
	for lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C") {
		pasted += lines.Text() + "\n"
	}
	output, err := exec.Command("bash", "-c", pasted).CombinedOutput()
	if err != nil || strings.Count(string(output), `"result":`) != 1 || strings.Count(string(output), `"duplicate_invocation"`) != 2 {
		t.Fatalf("%v: %s\n%.2000s", err, pasted, output)
	}
	testenv.Eventually(t, func() error {
		calls := exec.Command(harness.Caphost(t), "calls", "--json")
		calls.Dir = dir
		if output, err := calls.CombinedOutput(); err != nil || strings.Count(string(output), `"request_id"`) != 3 {
			return fmt.Errorf("the call log is %s (%w)", output, err)
		}
		return nil
	})

	url, token := fmt.Sprint("127.0.0.1:", port+3), nats.Token(string(must.Get(os.ReadFile(filepath.Join(dir, "secrets", "nats-token")))))
	authority := nats.RootCAs(filepath.Join(dir, "tls", "ca.pem"))
	certificate := nats.ClientCert(filepath.Join(dir, "tls", "host.pem"), filepath.Join(dir, "tls", "host.key"))
	for lacking, options := range map[string][]nats.Option{"token": {authority, certificate}, "certificate": {authority, token}} {
		if conn, err := nats.Connect(url, options...); err == nil {
			conn.Close()
			t.Errorf("NATS let in a client with no %s", lacking)
		}
	}
	testenv.Eventually(t, func() error {
		return natstest.With(func(ctx context.Context, js jetstream.JetStream) error {
			stream, err := js.Stream(ctx, "CAPHOST")
			if err == nil && len(stream.CachedInfo().Cluster.Replicas) != 2 {
				t.Errorf("the stream's copies: %+v", stream.CachedInfo().Cluster)
			}
			return err
		}, url, authority, certificate, token)
	})
}
