package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/sdktest"
)

// service starts a stand-in for the API. It returns settings that point at it,
// and the number of refunds that it has paid.
func service(t *testing.T) (sdktest.Option, *atomic.Int32) {
	paid := new(atomic.Int32)
	var keys sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in Request
		if _, used := keys.LoadOrStore(r.Header.Get("Idempotency-Key"), true); used || json.NewDecoder(r.Body).Decode(&in) != nil {
			t.Errorf("a request has no JSON, or the key of another: %v", r.Header["Idempotency-Key"])
		}
		switch {
		case r.Header.Get("Authorization") != "Bearer test-key":
			w.WriteHeader(http.StatusUnauthorized)
		case in.Order == "refunded":
			http.Error(w, `{"error":"already_refunded"}`, http.StatusConflict)
		case in.Order == "cut":
			paid.Add(1)
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprintf(w, `{"id":"re_%d"}`, paid.Add(1))
		}
	}))
	t.Cleanup(server.Close)
	return sdktest.Settings(map[string]any{"base_url": server.URL, "api_key": "test-key"}), paid
}

func TestConforms(t *testing.T) {
	settings, paid := service(t)
	sdktest.Check(t, plugin(), settings, sdktest.RunActions())
	if paid.Load() != 3 {
		t.Errorf("the examples' 3 refunds were paid as %d", paid.Load())
	}
}

func TestARefusalSaysWhy(t *testing.T) {
	settings, _ := service(t)
	err := sdktest.Start(t, plugin(), settings).Call("shop_refund", Request{Order: "refunded", Cents: 500}, new(Refund))
	e, ok := errors.AsType[*sdk.Error](err)
	if !ok || e.Kind != sdk.KindRejected || fmt.Sprintf("%s", e.Detail) != `{"error":"already_refunded"}` {
		t.Errorf("got %#v", err)
	}
}

func TestACutConnectionIsUnknown(t *testing.T) {
	settings, paid := service(t)
	err := sdktest.Start(t, plugin(), settings).Call("shop_refund", Request{Order: "cut", Cents: 500}, new(Refund))
	if e, ok := errors.AsType[*sdk.Error](err); !ok || e.NotRun || paid.Load() != 1 {
		t.Errorf("got %v after %d refunds", err, paid.Load())
	}
}

func TestABatchThatIsRefusedPartWayIsPartial(t *testing.T) {
	settings, paid := service(t)
	p := sdktest.Start(t, plugin(), settings)
	for second, want := range map[string]sdk.Kind{"A-1": sdk.KindInvalidArgument, "refunded": sdk.KindRejected} {
		err := p.Call("shop_refund_batch", Batch{[]Request{{"A-1", 500}, {second, 500}}}, new(BatchResult))
		if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Kind != want || e.Partial != (want == sdk.KindRejected) {
			t.Errorf("%s gave %#v", second, err)
		}
	}
	if paid.Load() != 1 {
		t.Errorf("%d refunds were paid", paid.Load())
	}
}
