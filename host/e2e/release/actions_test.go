package release

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

const aRefund = `{"order":"o","invocation_id":"a"}`

func TestWithoutAllowActionsATenantSeesWhatTheReleaseShowed(t *testing.T) {
	t.Parallel()
	// With so long a call_timeout none of the shop's queries is a long one, which would bring get_execution.
	hcl := "server { call_timeout = \"1h\" }\n" + harness.Shop(t, "shop", "") + harness.Everyone
	released, today := harness.NewReleased(t, hcl), harness.Start(t, hcl)
	released.Start()
	var lists [2][]byte
	for i, h := range []*harness.Host{released, today} {
		lists[i] = must.Get(h.Client().RPC(harness.MCP202511, "tools/list", "", "")).Body
		h.Client().Expect(call.NotFound, harness.HTTP, "shop_refund", aRefund)
		h.Client().Expect("", harness.HTTP, "shop_lookup", aRefund)
	}
	if !bytes.Equal(lists[0], lists[1]) || bytes.Contains(lists[0], []byte(`"name":"shop_refund"`)) || !bytes.Contains(lists[0], []byte(`"name":"shop_lookup"`)) {
		t.Errorf("the release lists\n%s\nand today's host\n%s", lists[0], lists[1])
	}
}

func TestActionsAreOffWhileAReleasedHostSharesTheLedger(t *testing.T) {
	t.Parallel()
	shared := fmt.Sprintf("ledger { url = %q }\n", pgtest.Start(t).Database(t)) + natstest.Start(t, 1).Block()
	released := harness.NewReleased(t, shared+harness.Everyone)
	released.Start()
	today := harness.Start(t, shared+harness.Shop(t, "shop", "", `capability "shop_export" { approval = true }`)+harness.Trusted)
	c := harness.Client{Host: today, Key: released.Client().Key}
	c.Expect(call.ProviderUnavailable, harness.HTTP, "shop_refund", aRefund)
	c.Expect(call.ProviderUnavailable, harness.HTTP, "shop_export", `{}`)
	c.Expect("", harness.HTTP, "shop_lookup", `{"order":"o"}`)
	if shown := today.Run("status"); !strings.Contains(shown, "actions and approvals are off") {
		t.Errorf("status shows\n%s", shown)
	}
	released.Stop()
	today.Await(func(s status.Host) bool { return s.Providers[0].Problem == "" })
	c.Expect("", harness.HTTP, "shop_refund", aRefund)
	c.Expect(call.ApprovalRequired, harness.HTTP, "shop_export", `{}`)
	c.Books()
}

func TestAReleasedHostOffersNoQueryThatNeedsApproval(t *testing.T) {
	t.Parallel()
	hcl := fmt.Sprintf("plugin \"guarded\" { command = [%q] }\n", harness.Build(t, "host/e2e/release/guarded")) + harness.Everyone
	released := harness.NewReleased(t, hcl)
	released.Start()
	released.Client().Expect("", harness.HTTP, "open", `{}`)
	released.Client().Expect(call.NotFound, harness.HTTP, "guarded", `{}`)
	harness.Start(t, hcl).Client().Expect(call.ApprovalRequired, harness.HTTP, "guarded", `{}`)
}
