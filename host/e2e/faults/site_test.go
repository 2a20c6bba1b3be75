//go:build unix

package faults

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/call"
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
	tenants   = []string{"plain", "replaying", "metered"}
)

// quota runs out about three quarters of the way through.
func quota() int64 { return int64(*minCalls / 4) }

func configuration() string {
	return harness.Fixture("first") + harness.Fixture("second", "units = 2", "concurrency = 40") +
		harness.Fixture("cached", `cache_ttl = "1s"`) + harness.Fixture("parent", `calls = ["echo/first", "echo/second"]`) + fmt.Sprintf(`
server { call_timeout = "4s" }
tenant "plain" { allow = ["*"] }
tenant "replaying" {
  allow         = ["*"]
  replay_window = "12h"
}
tenant "metered" {
  allow = ["*"]
  quota = "%d/month"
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

	postgres *pgtest.Server
	networks []*pgtest.Proxy // from each host to PostgreSQL
	nats     *natstest.Cluster
}

// startHost gives a host a port that it keeps when it is restarted.
func startHost(t *testing.T, blocks string) *harness.Host {
	return harness.Start(t, configuration()+blocks, "CAPHOST_SERVER__LISTEN="+must.Get(pgtest.FreeAddr()))
}

func newEmbedded(t *testing.T) *site {
	s := &site{t: t, hosts: []*harness.Host{startHost(t, "")}}
	return s.open(sqlite.Open(t.Context(), filepath.Join(s.hosts[0].DataDir, sqlite.FileName)))
}

func newCluster(t *testing.T) *site {
	s := &site{t: t, postgres: pgtest.Start(t), nats: natstest.Start(t, 3)}
	database := s.postgres.Database(t)
	for range 3 {
		network := pgtest.NewProxy(t, database)
		ledger := fmt.Sprintf("ledger {\n  url = %q\n  lease = %q\n}\n", network.URL, lease)
		s.networks, s.hosts = append(s.networks, network), append(s.hosts, startHost(t, ledger+s.nats.Block()))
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
		for _, tenant := range tenants {
			busy += len(must.Get(s.store.Executions(s.t.Context(), call.Filter{Tenant: tenant, Status: string(call.Running), Limit: 1000})))
		}
		backlog := must.Get(s.store.Backlog(s.t.Context()))
		if busy == 0 && backlog == (store.Backlog{}) {
			return
		}
		if now := fmt.Sprintf("%d calls running, and a backlog of %+v", busy, backlog); now != last {
			last, changed = now, time.Now()
		}
	}
	s.t.Errorf("stuck with %s", last)
}
