package admission

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

func TestARefundedTurnIsFreeAtOnceAndNoOtherIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := gate(Limits{Rate: Rate{1, 3 * time.Second}}), time.Now()
		for range 3 {
			pass := admit(t, g)
			pass.Start()
			pass.Refund()
			pass.Done(Nothing, 0)
		}
		slow := admit(t, g)
		if slow.Start(); time.Since(began) > 0 {
			t.Fatalf("calls that asked nothing took %v", time.Since(began))
		}
		admit(t, g).Start()
		slow.Refund()
		slow.Done(Nothing, 0)
		refused(t, g, call.ProviderBusy, 4)
	})
}
