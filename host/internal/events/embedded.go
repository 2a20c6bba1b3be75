package events

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/caphost/caphost/host/internal/ledger"
)

// embedded is a NATS server inside this process.
type embedded struct {
	*server.Server
}

func (b *Bus) embed(ctx context.Context) (*embedded, error) {
	auth := &readerAuth{token: b.Token}
	opts := &server.Options{
		ServerName: "caphost", NoSigs: true, DontListen: b.Listen == "",
		JetStream: true, StoreDir: b.Dir, DisableJetStreamBanner: true,
		// The stream has its own limit. One that went by it would refuse the stream that an earlier, higher limit made.
		JetStreamMaxStore:          1 << 60,
		CustomClientAuthentication: auth,
	}
	if b.Listen != "" {
		host, port, _ := net.SplitHostPort(b.Listen)
		opts.Host = host
		opts.Port, _ = strconv.Atoi(port)
	}
	s, err := server.NewServer(opts)
	if err != nil {
		return nil, fmt.Errorf("%w: the embedded server: %w", ErrRefused, err)
	}
	log := serverLog{b.Log, make(chan string, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	e := &embedded{s}
	for {
		select {
		case reason := <-log.fatal:
			e.stop()
			return nil, fmt.Errorf("%w: the embedded server: %s", ErrRefused, reason)
		case <-ctx.Done():
			e.stop()
			return nil, ctx.Err()
		case <-time.After(time.Millisecond):
			if !s.ReadyForConnections(time.Millisecond) {
				continue
			}
			if b.Listen != "" {
				if err := auth.open(s); err != nil {
					e.stop()
					return nil, fmt.Errorf("%w: opening the embedded server to readers: %w", ErrRefused, err)
				}
			}
			return e, nil
		}
	}
}

func (e *embedded) stop() {
	e.Shutdown()
	e.WaitForShutdown()
}

// mend deletes the files of a consumer that the stopped server could not open. It
// recovers from damage to any other by itself. Nothing is lost or counted twice:
// it is the outbox that knows what each consumer has stored.
func (b *Bus) mend(problem error) {
	if damaged, ok := errors.AsType[consumerError](problem); ok {
		b.Log.Warn("making a consumer afresh", "consumer", damaged.name)
		_ = os.RemoveAll(filepath.Join(b.Dir, "jetstream", server.DEFAULT_GLOBAL_ACCOUNT, "streams", streamName, "obs", damaged.name)) // Otherwise the problem stays in view.
	}
}

// readerAuth gives this process all rights, and lets those who connect over
// the network with the token read through consumers of their own.
type readerAuth struct {
	token   string
	account atomic.Pointer[server.Account]
}

// open gives readers an account of their own. Permissions do not cover reply
// subjects, so in the stream's account a reader could have the server's
// replies stored in the stream, until they pushed events out.
func (a *readerAuth) open(s *server.Server) error {
	readers, err := s.RegisterAccount("readers")
	if err != nil {
		return err
	}
	host := s.GlobalAccount()
	err = errors.Join(host.AddStreamExport(allSubjects, nil), readers.AddStreamImport(host, allSubjects, ""))
	for _, subject := range []string{"$JS.API.>", "$JS.ACK.>"} {
		err = errors.Join(err, host.AddServiceExportWithResponse(subject, server.Streamed, nil), readers.AddServiceImport(host, subject, subject))
	}
	a.account.Store(readers)
	return err
}

func (a *readerAuth) Check(c server.ClientAuthentication) bool {
	if address := c.RemoteAddress(); address != nil && address.Network() == "pipe" {
		c.RegisterUser(&server.User{Username: "caphost"})
		return true
	}
	account := a.account.Load()
	if account == nil || a.token == "" || subtle.ConstantTimeCompare([]byte(c.GetOpts().Token), []byte(a.token)) != 1 {
		return false
	}
	publish := &server.SubjectPermission{Allow: []string{
		"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.MSG.GET.*",
		"$JS.API.CONSUMER.INFO.*.*", "$JS.API.CONSUMER.NAMES.*", "$JS.API.CONSUMER.LIST.*",
	}}
	for _, verb := range []string{"$JS.API.CONSUMER.CREATE", "$JS.API.CONSUMER.DURABLE.CREATE", "$JS.API.CONSUMER.DELETE", "$JS.API.CONSUMER.MSG.NEXT", "$JS.ACK"} {
		publish.Allow = append(publish.Allow, verb+".*.>")
		for _, ours := range []ledger.Consumer{ledger.UsageConsumer, ledger.AuditConsumer} {
			subject := verb + "." + streamName + "." + durableName(ours)
			publish.Deny = append(publish.Deny, subject, subject+".>")
		}
	}
	publish.Allow = append(publish.Allow, "$JS.ACK.>")
	c.RegisterUser(&server.User{Username: "reader", Account: account, Permissions: &server.Permissions{
		Publish:   publish,
		Subscribe: &server.SubjectPermission{Allow: []string{allSubjects, "_INBOX.>"}},
	}})
	return true
}

// serverLog passes the server's troubles to our log, and keeps a fatal one
// from ending the process.
type serverLog struct {
	log   hclog.Logger
	fatal chan string
}

func (serverLog) Noticef(string, ...any)              {}
func (serverLog) Debugf(string, ...any)               {}
func (serverLog) Tracef(string, ...any)               {}
func (l serverLog) Warnf(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l serverLog) Errorf(format string, args ...any) { l.log.Warn(fmt.Sprintf(format, args...)) }

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
	}
}
