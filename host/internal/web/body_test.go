package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/sdk/budget"
)

// full returns pools in which tenant a has its share of bodies, and a hold that is half of that pool.
func full() (*shares.Pools, budget.Hold) {
	pools := shares.New(shares.DefaultMemory)
	half, _ := pools.Bodies.Try("a", pools.Bodies.State().Size/2)
	pools.Bodies.Try("a", pools.Bodies.State().Size/3)
	return pools, half
}

func TestALargeBodyWaitsUnread(t *testing.T) {
	text := `"` + strings.Repeat("x", 40_000) + `"`
	for declared, most := range map[int64]int{int64(len(text)): 0, -1: shares.Small + 1} {
		synctest.Test(t, func(t *testing.T) {
			pools, first := full()
			sent := strings.NewReader(text)
			r := httptest.NewRequest(http.MethodPost, "/", sent)
			r.ContentLength = declared
			done := make(chan struct{})
			go func() {
				defer close(done)
				if body, err := ReadBody(For(httptest.NewRecorder(), r, pools, "a"), r, 0); err != nil || string(body) != text {
					t.Errorf("with a length of %d, it got %d bytes and %v", declared, len(body), err)
				}
			}()
			synctest.Wait()
			if read := len(text) - sent.Len(); read > most {
				t.Errorf("with a length of %d, %d bytes were read before there was room", declared, read)
			}
			first.Release()
			<-done
		})
	}
}

func TestARefusalDoesNotWaitForTheRestOfTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pools, _ := full()
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat(" ", 40_000)))
		if _, err := ReadBody(For(w, r, pools, "a"), r, 0); err == nil || err.Code != call.Overloaded || w.Header().Get("Connection") != "close" {
			t.Errorf("got %v, with %v", err, w.Header())
		}
	})
}
