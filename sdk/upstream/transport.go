package upstream

import (
	"net/http"
	"sync"
	"time"
)

const idleConnections = 512

var pooled = sync.OnceValue(newTransport)

// unpooled opens a connection for each request, and never speaks HTTP/2.
var unpooled = sync.OnceValue(func() *http.Transport {
	t := newTransport()
	t.DisableKeepAlives, t.Protocols = true, new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	return t
})

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           2 * idleConnections,
		MaxIdleConnsPerHost:    idleConnections,
		IdleConnTimeout:        90 * time.Second,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
		// Each call that waits for a slow upstream holds these. A longer body bypasses them.
		ReadBufferSize:  1 << 10,
		WriteBufferSize: 1 << 10,
	}
}

// atMostOnce is a transport that never sends a request a second time.
//
// net/http repeats a request that has no body, or has GetBody. On HTTP/1.1 it
// does so when a reused connection breaks, for a GET or with an Idempotency-Key
// (persistConn.shouldRetryRequest). On HTTP/2 it does so for any method and on a
// new connection too, when the server resets the stream with PROTOCOL_ERROR,
// which does not say that nothing was done (http2canRetryError).
type atMostOnce struct{}

func (atMostOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil || request.Body == http.NoBody {
		return unpooled().RoundTrip(request)
	}
	once := *request // http.Client keeps its GetBody, for a redirect that may be followed.
	once.GetBody = nil
	return pooled().RoundTrip(&once)
}
