//go:build linux

package operating

import (
	"crypto/tls"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestSIGTERMDrainsCallsAndEvents(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain)
	held := hold(h.Client(), "one")
	h.Signal(syscall.SIGTERM)
	until(t, "new calls are turned away", func() bool {
		_, err := harness.Client{Host: h}.Do("GET", "/healthz", "")
		return err != nil
	})
	if s := h.Status(); s.Ready || s.InFlight != 1 {
		t.Errorf("while draining, the status is %+v", s)
	}
	h.Release("one", "held")
	contains(t, (<-held).String(), `"status":"succeeded"`)
	if code := h.Wait(); code != 0 {
		t.Errorf("the host exited with %d", code)
	}
	contains(t, h.Run("calls"), "succeeded")
	contains(t, h.Run("usage", "--csv"), ",echo,one,1,1,0,0,1")
	if _, err := os.Stat(filepath.Join(h.DataDir, "control.sock")); err == nil {
		t.Error("the control socket was left")
	}
}

func TestDrainingHasALimit(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain+`server {
		drain_timeout = "200ms"
		call_timeout  = "10m"
	}`)
	held := hold(h.Client(), "one")
	h.Stop()
	if a := <-held; a.Code != call.OutcomeUnknown {
		t.Errorf("the call that was cut off got %s", a)
	}
	h.Start()
	h.Settle()
	if calls := must.Decode[[]audit.Entry](t, h.Run("calls", "--json")); len(calls) != 1 || calls[0].Status != "unknown" {
		t.Errorf("the call log is %+v", calls)
	}
}

func TestASecondSignalEndsTheDrain(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain+`server {
		drain_timeout = "10m"
		call_timeout  = "10m"
	}`)
	hold(h.Client(), "one")
	until(t, "the host ends", func() bool {
		_ = syscall.Kill(h.PID(), syscall.SIGTERM)
		return !alive(h.PID())
	})
}

func TestItRunsUnderALongPathAndNotAsRoot(t *testing.T) {
	t.Parallel()
	h := harness.New(t, plain+`plugin "holiday-cn" {}`)
	h.DataDir = filepath.Join(h.Dir, "it's 数据 #1?", strings.Repeat("d", 150))
	h.Env = append(h.Env, "CAPHOST_DATA_DIR="+h.DataDir)
	if os.Getuid() == 0 {
		const user = 54321
		h.Program = filepath.Join(h.Dir, "caphost")
		h.Env = append(h.Env, "FIXTURE=./fixture")
		copyProgram(t, harness.Caphost(t), h.Program)
		copyProgram(t, harness.Build(t, "host/internal/harness/fixture"), h.Dir)
		must.Succeed(t, os.Chmod(filepath.Dir(h.Dir), 0o755))
		must.Succeed(t, os.Chown(h.Dir, user, user))
		h.Prepare = func(cmd *exec.Cmd) {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		}
	}
	h.Start()
	if uid := procStatus(h.PID(), "Uid"); uid == "0" {
		t.Fatal("the host runs as root")
	}
	h.NewClient("default").Expect("", harness.HTTP, "echo", `{}`)
	h.Client().Expect("", harness.MCP202607, "public_holiday", `{"region":"CN","start_date":"2025-10-01","end_date":"2025-10-02"}`)
	contains(t, h.Run("status"), "holiday-cn", "running")
	h.Run("backup", "copy.db")

	t.Run("the greeting's lines work", func(t *testing.T) {
		testenv.Program(t, "curl")
		// The shell function stands for the client, and shows what it is given.
		shell := exec.Command("sh", "-ec", `claude() { echo; echo "$@"; }`+"\n"+h.Greeting())
		shell.Env = []string{"PATH=" + os.Getenv("PATH")}
		out, err := shell.Output()
		must.Succeed(t, err)
		key := h.Client().Key
		contains(t, string(out), `"text":"hello"`,
			"mcp add --transport http caphost "+h.URL()+"/v1/mcp --header Authorization: Bearer "+key,
			`{"mcpServers":{"caphost":{"url":"`+h.URL()+`/v1/mcp","headers":{"Authorization":"Bearer `+key+`"}}}}`)
		if strings.Contains(h.Greeting()+h.Log(), key) {
			t.Error("the key was printed")
		}
	})
	for _, name := range []string{".", "first.key", "caphost.db", "control.sock"} {
		if info, err := os.Stat(filepath.Join(h.DataDir, name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v (error: %v)", name, info, err)
		}
	}
	h.Stop()
}

func TestASecondHostIsRefusedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain)
	address := strings.TrimPrefix(h.URL(), "http://")
	contains(t, exits(h, 1, "serve"), "another host is running on the data folder "+h.DataDir)
	contains(t, exits(h, 1, "serve", "--data-dir", "other", "--listen", address), address+" is in use", "server.listen")
	contains(t, exits(h, 1, "key", "list", "--data-dir", "other"), "there is no ledger")
	contains(t, exits(h, 1, "serve", "--data-dir", "plugins.hcl"), "data folder", "not a directory")
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	h.Run("status")

	// Nor does one that was killed keep the next from starting.
	c := h.Client()
	h.Kill()
	contains(t, exits(h, 1, "status"), "no host answers", h.DataDir)
	h.Start()
	c.Expect("", harness.HTTP, "echo", `{}`)
}

func TestTLSTakesARenewedCertificate(t *testing.T) {
	t.Parallel()
	h := harness.New(t, `server {
		tls_cert = "cert.pem"
		tls_key  = "key.pem"
	}`+plain, "SSL_CERT_FILE=cert.pem")
	contains(t, exits(h, 1, "serve"), "plugins.hcl:2", "cert.pem")
	first := h.Certify()
	h.Start()
	h.Env = append(h.Env, "CAPHOST_URL="+h.URL(), "CAPHOST_KEY="+h.Client().Key)
	handshake := func(config *tls.Config) error {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(h.URL(), "https://"), config)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	must.Succeed(t, handshake(&tls.Config{RootCAs: first}))
	if handshake(&tls.Config{RootCAs: first, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}) == nil {
		t.Error("TLS 1.1 was accepted")
	}

	h.Write("key.pem", "half of a renewal")
	contains(t, h.Reload().Problem, "tls_key")
	must.Succeed(t, handshake(&tls.Config{RootCAs: first}))
	second := h.Certify()
	h.Reload()
	must.Succeed(t, handshake(&tls.Config{RootCAs: second}))
	contains(t, h.Run("call", "echo", "text=private"), `"private"`)
}
