package metrics

import (
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

func count(m *Meter) {
	m.Attempted("public_holiday", "holiday-cn", "")
	m.Ended(call.Summary{Tenant: "acme", Capability: "public_holiday", Provider: "holiday-cn", Status: call.Succeeded, Units: 1, Duration: time.Millisecond})
}

func TestCountingAllocatesNothing(t *testing.T) {
	m := NewMeter()
	if n := testing.AllocsPerRun(100, func() { count(m) }); n != 0 {
		t.Errorf("a call makes %v allocations", n)
	}
}

// BenchmarkCount is all that metrics add to a call.
func BenchmarkCount(b *testing.B) {
	m := NewMeter()
	b.ReportAllocs()
	for b.Loop() {
		count(m)
	}
}
