package web

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestANewConnectionHasTimeToShowItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := Limit(nil, 1000, nil)
		open := func(n int, tenant string) {
			for range n {
				c := &conn{accepted: time.Now()}
				c.tenant.Store(&tenant)
				l.open[c] = true
			}
		}
		open(5, "b")
		open(995, "")
		if whose, victims := l.victims(); victims != nil {
			t.Fatalf("%d %s are closed at once", len(victims), whose)
		}
		time.Sleep(l.grace() + time.Millisecond)
		open(5000, "")
		_, victims := l.victims()
		for _, c := range victims {
			if *c.tenant.Load() != "" || time.Since(c.accepted) < l.grace() {
				t.Fatalf("one of %q is closed after %s", *c.tenant.Load(), time.Since(c.accepted))
			}
		}
		if len(victims) == 0 {
			t.Error("none is ever closed")
		}
	})
}
