package events_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

func TestOutsideReaderCanOnlyRead(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Listen, s.Token = must.Get(pgtest.FreeAddr()), "reader-token"
	s.run(s.Options)
	s.call(1)
	if _, err := nats.Connect(s.Listen, nats.Token("wrong")); err == nil {
		t.Error("a wrong token was let in")
	}
	denials := make(chan error, 10)
	conn := must.Get(nats.Connect(s.Listen, nats.Token(s.Token), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denials <- err })))
	defer conn.Close()
	js := must.Get(jetstream.New(conn))
	own := must.Get(js.CreateOrUpdateConsumer(t.Context(), streamName, jetstream.ConsumerConfig{Durable: "billing", FilterSubject: "caphost.execution.>"}))
	if err := must.Get(own.Next()).DoubleAck(t.Context()); err != nil {
		t.Errorf("acknowledging: %v", err)
	}
	stream := must.Get(js.Stream(t.Context(), streamName))
	for name, try := range map[string]func(context.Context){
		"publish":             func(ctx context.Context) { _, _ = js.Publish(ctx, "caphost.execution.succeeded.acme", nil) },
		"purge":               func(ctx context.Context) { _ = stream.Purge(ctx) },
		"delete the stream":   func(ctx context.Context) { _ = js.DeleteStream(ctx, streamName) },
		"delete our consumer": func(ctx context.Context) { _ = js.DeleteConsumer(ctx, streamName, "caphost-usage") },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		go try(ctx)
		select {
		case err := <-denials:
			if !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("when a reader tried to %s: %v", name, err)
			}
		case <-time.After(time.Minute):
			t.Errorf("a reader was not refused when it tried to %s", name)
		}
		cancel()
	}
	s.eachCountsOnce()
}

func TestCredentialsFile(t *testing.T) {
	t.Parallel()
	operator, system, account, user := must.Get(nkeys.CreateOperator()), must.Get(nkeys.CreateAccount()), must.Get(nkeys.CreateAccount()), must.Get(nkeys.CreateUser())
	resolver := &server.MemAccResolver{}
	claims := jwt.NewAccountClaims(must.Get(account.PublicKey()))
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, Streams: -1, Consumer: -1}
	for _, c := range []*jwt.AccountClaims{claims, jwt.NewAccountClaims(must.Get(system.PublicKey()))} {
		_ = resolver.Store(c.Subject, must.Get(c.Encode(operator)))
	}
	outside := must.Get(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: -1, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), AccountResolver: resolver, SystemAccount: must.Get(system.PublicKey()),
		TrustedOperators: []*jwt.OperatorClaims{must.Get(jwt.DecodeOperatorClaims(must.Get(jwt.NewOperatorClaims(must.Get(operator.PublicKey())).Encode(operator))))},
	}))
	outside.Start()
	t.Cleanup(outside.Shutdown)
	if !outside.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}

	s := newSite(t)
	s.URL = strings.Replace(outside.ClientURL(), "//", "//someone:hunter2@", 1)
	bus, stop := s.run(s.Options)
	if err := bus.Problem(); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("with a wrong password: %v", err)
	}
	stop()
	s.URL, s.Credentials = outside.ClientURL(), filepath.Join(t.TempDir(), "host.creds")
	file := must.Get(jwt.FormatUserConfig(must.Get(jwt.NewUserClaims(must.Get(user.PublicKey())).Encode(account)), must.Get(user.Seed())))
	if err := os.WriteFile(s.Credentials, file, 0o600); err != nil {
		t.Fatal(err)
	}
	s.run(s.Options)
	s.call(3)
	s.eachCountsOnce()
}
