package release

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/store/postgres"
)

// keepCalling makes calls until ctx ends, and returns the executions that
// succeeded. Only a slow ledger, as on a busy machine, may fail a call.
func keepCalling(ctx context.Context, c harness.Client) (succeeded []string, err error) {
	for ctx.Err() == nil {
		switch a, err := c.Try(harness.HTTP, "echo", `{"do":"sleep","millis":5}`); {
		case err != nil:
			return nil, err
		case a.Code == "":
			succeeded = append(succeeded, a.Execution.ID)
		case a.Code != call.LedgerUnavailable:
			return nil, fmt.Errorf("it answered %s", a)
		}
	}
	return succeeded, nil
}

func TestReleasedHostServesWhileTodaysStartsOnItsDatabase(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t).Database(t)
	hcl := fmt.Sprintf("ledger {\n  url = %q\n  lease = \"1m\"\n}\n", database) + natstest.Start(t, 1).Block() +
		harness.Fixture("first") + harness.Everyone + `
server { call_timeout = "5m" }
tenant "metered" {
  allow = ["*"]
  quota = "4/month"
}`
	released, today := harness.NewReleased(t, hcl), harness.New(t, hcl)
	released.Start()
	c, metered := released.Client(), released.NewClient("metered")
	on := func(h *harness.Host, c harness.Client) harness.Client { return harness.Client{Host: h, Key: c.Key} }
	expect := func(code call.Code, c harness.Client, arguments string) {
		t.Helper()
		if a := c.Insist(arguments); a.Code != code {
			t.Errorf("%s on %s: want %q, got %s", arguments, c.Host.Program, code, a)
		}
	}
	expect("", metered, `{}`)
	expect(call.NotCovered, c, `{"do":"not_covered"}`)
	released.Settle()

	// One call is claimed before the migration and settled after it, and others run throughout.
	held := make(chan error, 1)
	go func() {
		a, err := c.Try(harness.HTTP, "echo", `{"invocation_id":"held","do":"hold","text":"x"}`)
		if err == nil && a.Code != "" {
			err = &a.Error
		}
		held <- err
	}()
	released.Await(func(status.Host) bool { return len(released.Journal("first")) == 3 })
	var succeeded []string
	calling := make(chan error, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		var err error
		succeeded, err = keepCalling(ctx, c)
		calling <- err
	}()
	released.Await(func(status.Host) bool { return len(released.Journal("first")) > 4 })
	today.Start()
	for _, h := range []*harness.Host{released, today} {
		h.Await(func(s status.Host) bool { return s.Ledger.Hosts == 2 })
	}
	stop()
	released.Release("first", "x")
	if err := errors.Join(<-calling, <-held); err != nil {
		t.Fatalf("the released host, during the migration: %v", err)
	}

	// The two share ids, keys and quotas.
	for i, pair := range [][2]*harness.Host{{released, today}, {today, released}} {
		arguments := withID(fmt.Sprint("shared-", i), `"text":"é","millis":1.0`)
		expect("", on(pair[0], metered), arguments)
		expect(call.DuplicateInvocation, on(pair[1], metered), arguments)
	}
	expect("", on(released, today.NewClient("metered")), `{}`)
	expect(call.QuotaExceeded, on(released, metered), `{}`)
	expect(call.QuotaExceeded, on(today, metered), `{}`)

	released.Settle()
	today.Settle()
	for _, h := range []*harness.Host{released, today} {
		on(h, metered).Books()
		recorded := map[string]call.Status{}
		for _, e := range on(h, c).Books().Executions {
			recorded[e.ID] = e.Status
		}
		for _, id := range succeeded {
			if recorded[id] != call.Succeeded {
				t.Errorf("%s succeeded, and %s has it as %q", id, h.Program, recorded[id])
			}
		}
	}
	released.Stop()
	today.Run("audit", "verify")

	// The release summed that call as a failure.
	s := must.Get(store.New(t.Context(), must.Get(postgres.Open(t.Context(), database))))
	defer func() { must.Succeed(t, s.Close()) }()
	if sums := must.Get(s.TrafficByProvider(t.Context(), time.Time{}))["first"]; sums.Declined != 1 {
		t.Errorf("the charts have %+v", sums)
	}
}
