package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caphost/caphost/host/internal/shares"
)

func TestALargeBodyWaitsUnread(t *testing.T) {
	text := `"` + strings.Repeat("x", 40_000) + `"`
	for declared, most := range map[int64]int{int64(len(text)): 1, -1: shares.Small + 1} {
		synctest.Test(t, func(t *testing.T) {
			pools := shares.New(shares.DefaultMemory)
			first, _ := pools.Bodies.Try("a", pools.Bodies.State().Size)
			second, _ := pools.Bodies.Try("a", pools.Bodies.State().Size/3)
			defer second.Release()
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
