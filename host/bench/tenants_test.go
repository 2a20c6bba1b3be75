package bench

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

const (
	storedTenants = 10_000
	managed       = "\nadmin { listen = \"127.0.0.1:0\" }\noauth {}\n"
)

func storeTenants(b *testing.B, admin harness.Admin) {
	const writers = 8
	began := time.Now()
	var all sync.WaitGroup
	for first := range writers {
		all.Go(func() {
			for i := first; i < storedTenants; i += writers {
				admin.Expect(http.StatusCreated, http.MethodPut, fmt.Sprint("/tenants/t", i), `{"allow":["*"],"rate_limit":"1000/s","quota":"10000/month"}`)
			}
		})
	}
	all.Wait()
	fmt.Printf("%d tenants were stored in %.1f s\n", storedTenants, time.Since(began).Seconds())
}

// BenchmarkStoredTenants times a change from its request on one host until all three answer with it.
func BenchmarkStoredTenants(b *testing.B) {
	config := fmt.Sprintf("ledger { url = %q }\n", pgtest.Start(b).Database(b)) + natstest.Start(b, 1).Block() + managed +
		fetcher(b, "unused", `env = { COPIES = "499" }`) + harness.Everyone
	hosts := []*harness.Host{harness.Start(b, config), harness.Start(b, config)}
	admin := hosts[0].Admin()
	storeTenants(b, admin)
	began := time.Now()
	hosts = append(hosts, harness.Start(b, config))
	fmt.Printf("a third host was ready in %.1f s, with %.0f MB\n", time.Since(began).Seconds(), resident(hosts[2].PID()))
	key := admin.NewClient(`{"tenant":"t7"}`).Key
	hosts[0].Settle()

	// A catalog that was built again would have to render its list again.
	list := func() float64 {
		began := time.Now()
		must.Get(harness.Client{Host: hosts[1], Key: key}.RPC(harness.MCP202511, "tools/list", "", ""))
		return time.Since(began).Seconds() * 1000
	}
	first := list()
	var reached, listed samples
	for quota := range int64(21) {
		began := time.Now()
		admin.Expect(http.StatusOK, http.MethodPut, "/tenants/t7", fmt.Sprintf(`{"allow":["*"],"quota":"%d/day"}`, quota+1))
		for _, h := range hosts {
			for harness.Get[struct{ Quota struct{ Limit int64 } }](harness.Client{Host: h, Key: key}, "/v1/me").Quota.Limit != quota+1 {
				time.Sleep(5 * time.Millisecond)
			}
		}
		reached, listed = append(reached, time.Since(began).Seconds()*1000), append(listed, list())
	}
	fmt.Printf("a change reached three hosts in %s ms\ntools/list of 500 capabilities took %.1f ms at first, and %s ms after a change\n", reached.format(0), first, listed.format(1))

	entry := must.Decode[struct {
		Data struct {
			Items []struct {
				ID string `json:"request_id"`
			}
		}
	}](b, admin.Expect(http.StatusOK, http.MethodGet, "/calls?status=tenant&tenant=t9999", "").Body).Data.Items[0].ID
	for _, path := range []string{"/tenants?q=999", "/calls", "/calls?status=tenant", "/calls/" + entry, "/providers"} {
		began := time.Now()
		admin.Expect(http.StatusOK, http.MethodGet, path, "")
		fmt.Printf("GET %.20s took %.0f ms\n", path, time.Since(began).Seconds()*1000)
	}
}
