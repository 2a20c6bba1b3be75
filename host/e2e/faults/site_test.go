//go:build unix

package faults

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/store/postgres"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

const lease = 1500 * time.Millisecond

var (
	providers = []string{"first", "second", "cached", "parent"}
	shops     = []string{"east", "west", "careful"}
	tenants   = []string{"plain", supervised, "metered"}
)

const (
	// guarded is an action whose repeat_window outlasts any run.
	guarded = "shop_refund"
	// unguarded is an action that only its need for approval keeps from running again.
	unguarded = "shop_label"
	// supervised is the tenant that needs approval for both, since it is granted the provider "careful".
	supervised = "replaying"
)

// quota runs out about three quarters of the way through.
func quota() int64 { return int64(*minCalls / 4) }

func (s *site) configuration() string {
	shop := func(name string, lines ...string) string {
		return harness.Shop(s.t, name, s.upstream.url, append(lines, `timeout = "1s"`,
			`capability "shop_refund" { repeat_window = "12h" }`, `capability "shop_label" { approval = true }`)...)
	}
	return harness.Fixture("first") + harness.Fixture("second", "units = 2", "concurrency = 40") +
		harness.Fixture("cached", `cache_ttl = "1s"`) + harness.Fixture("parent", `calls = ["echo/first", "echo/second"]`) +
		shop("east") + shop("west", "units = 2") + shop("careful", `capability "shop_ref*" { approval = true }`) + fmt.Sprintf(`
server { call_timeout = "4s" }
tenant "plain" {
  allow         = ["*"]
  allow_actions = ["*/east", "*/west"]
}
tenant "replaying" {
  allow         = ["*"]
  allow_actions = ["*"]
  replay_window = "12h"
}
tenant "metered" {
  allow         = ["*"]
  allow_actions = ["*/east", "*/west"]
  quota         = "%d/month"
}
`, quota())
}

// site is an installation. The embedded one has a host and nothing else.
type site struct {
	t      *testing.T
	hosts  []*harness.Host
	keys   map[string]string // by tenant
	engine store.Engine
	store  *store.Store

	upstream *upstream
	tally    *tally

	postgres *pgtest.Server
	networks []*pgtest.Proxy // from each host to PostgreSQL
	nats     *natstest.Cluster
}

func newSite(t *testing.T) *site {
	tally := newTally()
	return &site{t: t, tally: tally, upstream: startUpstream(t, tally)}
}

// startHost gives a host a port that it keeps when it is restarted.
func (s *site) startHost(blocks string) {
	s.hosts = append(s.hosts, harness.Start(s.t, s.configuration()+blocks, "CAPHOST_SERVER__LISTEN="+must.Get(pgtest.FreeAddr())))
}

func newEmbedded(t *testing.T) *site {
	s := newSite(t)
	s.startHost("")
	return s.open(sqlite.Open(t.Context(), filepath.Join(s.hosts[0].DataDir, sqlite.FileName)))
}

func newCluster(t *testing.T) *site {
	s := newSite(t)
	s.postgres, s.nats = pgtest.Start(t), natstest.Start(t, 3)
	database := s.postgres.Database(t)
	for range 3 {
		network := pgtest.NewProxy(t, database)
		ledger := fmt.Sprintf("ledger {\n  url = %q\n  lease = %q\n}\n", network.URL, lease)
		s.networks = append(s.networks, network)
		s.startHost(ledger + s.nats.Block())
	}
	return s.open(postgres.Open(t.Context(), database))
}

func (s *site) open(engine store.Engine, err error) *site {
	must.Succeed(s.t, err)
	s.engine, s.store = engine, must.Get(store.New(s.t.Context(), engine))
	s.t.Cleanup(func() { _ = s.store.Close() })
	s.keys = map[string]string{}
	for _, tenant := range tenants {
		s.keys[tenant] = s.hosts[0].NewClient(tenant).Key
	}
	return s
}

// exec changes the store behind the hosts' backs.
func (s *site) exec(sql string) {
	must.Succeed(s.t, s.engine.Write(s.t.Context(), store.Lazy, func(tx store.Tx) error {
		_, err := tx.Exec(store.Stmt{SQL: sql})
		return err
	}))
}

type dialer func() (net.Conn, error)

func (d dialer) InProcessConn() (net.Conn, error) { return d() }

func (s *site) withStream(do func(context.Context, jetstream.JetStream) error) error {
	if s.nats != nil {
		return s.nats.With(do)
	}
	return natstest.With(do, "", nats.InProcessServer(dialer(control.Client{DataDir: s.hosts[0].DataDir}.NATS)))
}

// settle waits until nothing runs and the outbox is empty, or until a minute
// has passed with no progress. What is left then is for the checker to find.
func (s *site) settle() {
	var last string
	for changed := time.Now(); time.Since(changed) < time.Minute; time.Sleep(100 * time.Millisecond) {
		busy := 0
		for _, h := range s.hosts {
			busy += h.Status().InFlight
		}
		// A read may fail on a connection that the last fault broke.
		running, err := s.store.Running(s.t.Context())
		backlog, backlogErr := s.store.Backlog(s.t.Context())
		if busy, err = busy+len(running), cmp.Or(err, backlogErr); err == nil && busy == 0 && backlog == (store.Backlog{}) {
			return
		}
		if now := fmt.Sprintf("%d calls running, and a backlog of %+v (error: %v)", busy, backlog, err); now != last {
			last, changed = now, time.Now()
		}
	}
	s.t.Errorf("stuck with %s", last)
}
