package audit_test

import (
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
)

func TestQuantilesOfEvenlySpreadCalls(t *testing.T) {
	var traffic audit.Traffic
	if got := traffic.Quantile(0.5); got != 0 {
		t.Errorf("the median of nothing is %v", got)
	}
	for ms := range int64(1000) {
		traffic.Count(&audit.Entry{Status: "succeeded", DurationMS: ms + 1})
		traffic.Count(&audit.Entry{Status: audit.Refused, Count: 2})
		traffic.Count(&audit.Entry{Status: "unknown", DurationMS: 1e9})
	}
	for _, ms := range []int64{7, 500, 950, 1000} {
		if got := traffic.Quantile(float64(ms) / 1000); got.Round(time.Microsecond) != time.Duration(ms)*time.Millisecond {
			t.Errorf("quantile %d of 1000 is %v", ms, got)
		}
	}
	traffic.Count(&audit.Entry{Status: "failed", DurationMS: 1e9})
	if got := traffic.Quantile(1); got != 1e9*time.Millisecond || traffic.Calls() != 4001 {
		t.Errorf("the longest of %d calls is %v", traffic.Calls(), got)
	}
}

func TestNoQuantileIsAboveTheLongestCall(t *testing.T) {
	for _, ms := range []int64{3, 12_000, 31_000, 200_000} {
		var one, sum audit.Traffic
		one.Count(&audit.Entry{Status: "succeeded", DurationMS: ms})
		for range 20 {
			sum.Add(one)
		}
		if got := sum.Quantile(0.95).Seconds() * 1000; got > float64(ms) || got < 0.95*float64(ms) {
			t.Errorf("the 95th percentile of calls that took %d ms is %v", ms, got)
		}
	}
}
