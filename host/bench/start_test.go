package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

// timeToReady starts a host, and returns the milliseconds until /readyz says so.
func timeToReady(h *harness.Host) float64 { return watchStart(h, func() {}) }

// watchStart is timeToReady, and calls look every few milliseconds meanwhile.
func watchStart(h *harness.Host, look func()) float64 {
	address := harness.FreeAddress(h.T).String()
	h.Env = append(h.Env, "CAPHOST_SERVER__LISTEN="+address)
	began := time.Now()
	for h.Launch(); time.Since(began) < time.Minute; time.Sleep(2 * time.Millisecond) {
		look()
		if response, err := http.Get("http://" + address + "/readyz"); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				break
			}
		}
	}
	took := time.Since(began)
	h.Await(func(s status.Host) bool { return s.Ready })
	return took.Seconds() * 1000
}

func BenchmarkStart(b *testing.B) {
	shipped, err := os.ReadFile(filepath.Join(harness.Root(), "plugins.hcl"))
	must.Succeed(b, err)
	fmt.Println("\nStarting on an empty data folder")
	for _, c := range [][2]string{{"holiday-cn alone", holidayCN + harness.Everyone}, {"all bundled providers", string(shipped)}} {
		var ready, idle samples
		for range *rounds {
			h := harness.New(b, c[1], "CAPHOST_ADMIN__LISTEN=127.0.0.1:0")
			ready = append(ready, timeToReady(h))
			time.Sleep(*roundLength)
			idle = append(idle, memory(b, h.PID()))
			h.Stop()
		}
		fmt.Printf("%s: ready in %s ms; idle in %s MB\n", c[0], ready.format(0), idle.format(0))
	}
}
