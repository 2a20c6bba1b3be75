package console

import (
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/caphost/caphost/host/internal/harness/must"
)

func TestBarsFollowTheLocalClock(t *testing.T) {
	for _, c := range []struct{ zone, now, period, last string }{
		{"Asia/Shanghai", "2026-10-02 01:00", "30d", "00:00+08:00 12:00+08:00 00:00+08:00 12:00+08:00"},
		{"Asia/Kolkata", "2026-10-02 01:00", "24h", "23:00+05:30 00:00+05:30 01:00+05:30 02:00+05:30"},
		{"Asia/Kathmandu", "2026-10-02 02:59", "7d", "18:00+05:45 21:00+05:45 00:00+05:45 03:00+05:45"},
		{"America/New_York", "2026-11-01 02:30", "24h", "01:00-04:00 01:00-05:00 02:00-05:00 03:00-05:00"},
		{"America/New_York", "2026-11-01 13:00", "30d", "12:00-04:00 00:00-04:00 12:00-05:00 00:00-05:00"},
		{"Europe/Berlin", "2026-03-29 04:00", "7d", "21:00+01:00 00:00+01:00 03:00+02:00 06:00+02:00"},
		{"America/Santiago", "2026-09-06 13:00", "30d", "12:00-04:00 01:00-03:00 12:00-03:00 00:00-03:00"}, // It has no midnight.
		{"Australia/Lord_Howe", "2026-10-04 03:10", "24h", "01:00+10:30 02:30+11:00 03:00+11:00 04:00+11:00"},
	} {
		p := periods[slices.IndexFunc(periods, func(p period) bool { return p.Name == c.period })]
		edges := p.edges(must.Get(time.ParseInLocation("2006-01-02 15:04", c.now, must.Get(time.LoadLocation(c.zone)))))
		var last []string
		for _, edge := range edges[len(edges)-4:] {
			last = append(last, edge.Format("15:04-07:00"))
		}
		if got := strings.Join(last, " "); got != c.last || len(edges) != p.steps+1 {
			t.Errorf("%v: %d edges end in %s", c, len(edges), got)
		}
	}
}
