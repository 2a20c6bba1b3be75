package mcpservers_test

import (
	"syscall"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestAServerThatNeverStartsHoldsUpNeitherReadinessNorAReload(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "sleep")
	mute := block("mute", `command = ["sleep", "300"]`) + harness.Fixture("other") + tenants
	starting, reloading := harness.New(t, mute), harness.Start(t, harness.Everyone)
	reloading.Write("plugins.hcl", mute)
	reloading.Signal(syscall.SIGHUP)
	starting.Start()
	reloading.Await(func(s status.Host) bool { return s.Config.Reloads > 0 })
	for _, h := range []*harness.Host{starting, reloading} {
		h.NewClient("beta").Expect("", harness.HTTP, "echo", `{"text":"x"}`)
		if p := h.AwaitProvider("mute", nil); p.State != supervisor.Starting {
			t.Errorf("it is %+v", p)
		}
	}
}
