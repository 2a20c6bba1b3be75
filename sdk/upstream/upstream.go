// Package upstream is an HTTP client for providers that wrap a web API.
//
// Start at [Client]. It ends a request at the call's deadline, caps the reply,
// says who is asking, and uses the proxy named in the environment. Every error
// is an [*sdk.Error] that a capability can return as it is: none holds a URL,
// a credential or the upstream's own words. No failure is retried, because the
// host paces calls and tries other providers. In a query, though, net/http takes
// a kept connection that closes before any reply to have been stale, and sends
// a GET again on each further one that does so. Inside an action, no request is
// sent twice, and each error says whether the request may have been acted on.
package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"path"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/internal/effects"
)

const (
	module          = "github.com/caphost/caphost"
	defaultMaxBytes = 16 << 20
	defaultTimeout  = 30 * time.Second
	maxRedirects    = 5
)

// Client makes requests to one service. The zero value is ready to use. It is
// safe for concurrent use, and all Clients share their connections.
type Client struct {
	// Name is what error messages call the service, such as "Crossref".
	Name string
	// Header is added to every request. No header but Accept and User-Agent
	// follows a redirect to another scheme, host or port.
	Header http.Header
	// Query is added to every request. It is the place for a key that travels
	// in the URL, as it is removed from a redirect to elsewhere.
	Query url.Values
	// MaxBytes caps a reply's size after decompression. Zero means 16 MiB.
	MaxBytes int64
	// Trace sends the call's trace context. Leave it off for a third party.
	Trace bool
	// Within, if set, is the only URL to which, or beneath which, a redirect is followed.
	Within *url.URL
	// Through, if set, gives the reader by which a 2xx reply's body is read.
	// Otherwise large replies are read a few at a time, with tenants taking turns.
	Through func(body io.Reader) io.Reader
}

// Request is one request for [Client.Do].
type Request struct {
	// Method is GET when empty.
	Method string
	// URL is absolute, with its path already escaped. It may have a query.
	URL string
	// Query is added to the URL's own.
	Query url.Values
	// Header overrides the client's, name by name.
	Header http.Header
	// Body is sent when it is not empty. Set Content-Type with it.
	Body []byte
	// ReadOnly says that the request changes nothing although its method is not
	// GET, HEAD or OPTIONS, as with a POST for a token or a search. It matters
	// only inside an action.
	ReadOnly bool
}

// Response is a reply, read to its end.
type Response struct {
	// Status is the HTTP status code.
	Status int
	// Header holds the reply's headers.
	Header http.Header
	// Body is the whole body, or for a status outside 2xx its first 64 KiB.
	Body []byte
}

// Do sends a request and reads the reply. It gives up at ctx's deadline, or
// after 30 seconds if there is none. The error's kind is:
//
//	sdk.KindBusy     for 429, and for 503 with Retry-After; a 429 without asks for 10 seconds
//	sdk.KindTimeout  at the deadline, and for 408 and 504
//	sdk.KindFailed   for any other status outside 2xx, and a reply that is missing, cut off or too large
//
// Inside an action, a request that may change something follows no redirect,
// and the error is:
//
//	sdk.KindBusy      for 429
//	sdk.KindRejected  for any other 4xx but 401, 403 and 408, with no Detail
//	NotRun            for those, for 401 and 403, and if no connection was made
//	not NotRun        for all else, which leaves the action's outcome unknown
//
// With an error that comes from the status, the Response is filled in too, so
// that a caller can give 404 its own meaning. Otherwise it is the zero value.
func (c *Client) Do(ctx context.Context, r Request) (Response, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	response, failure := c.exchange(ctx, r)
	if r.changes() && (failure == nil || !failure.NotRun) {
		effects.Note(ctx)
	}
	if failure != nil {
		return response, failure
	}
	return response, nil
}

func (c *Client) exchange(ctx context.Context, r Request) (Response, *sdk.Error) {
	action := sdk.Call(ctx).Action
	unsent := func(e *sdk.Error) *sdk.Error {
		e.NotRun = action
		return e
	}
	request, err := c.build(ctx, r)
	if err != nil {
		return Response{}, unsent(c.fail(sdk.KindFailed, nil, "has an address that is not valid; the operator must correct it"))
	}
	client := &http.Client{Transport: pooled(), CheckRedirect: c.redirect}
	if action {
		if client.Transport = (atMostOnce{}); r.changes() {
			client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		}
	}
	reply, connected, err := send(client, request)
	switch {
	case err != nil && !connected:
		return Response{}, unsent(c.broken(ctx, err, "could not be reached"))
	case err != nil:
		return Response{}, c.broken(ctx, err, "may have received the request, but sent no usable reply")
	}
	defer func() { _ = reply.Body.Close() }()

	if reply.StatusCode/100 != 2 {
		body, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10)) // The status is news enough.
		response := Response{reply.StatusCode, reply.Header, body}
		if action {
			return response, c.refusedAction(response)
		}
		return response, c.refused(response)
	}
	limit := cmp.Or(c.MaxBytes, defaultMaxBytes)
	var body []byte
	if reply.ContentLength <= limit {
		from := io.LimitReader(reply.Body, limit+1)
		if c.Through != nil {
			from = c.Through(from)
		} else {
			var done func()
			from, done = pace(ctx, from)
			defer done()
		}
		if body, err = io.ReadAll(from); err != nil {
			return Response{}, c.broken(ctx, err, "sent a reply that was cut off")
		}
	}
	if max(reply.ContentLength, int64(len(body))) > limit {
		tooLarge := c.fail(sdk.KindFailed, nil, fmt.Sprintf("sent a reply over the limit of %d bytes", limit)+effects.AskForLess)
		tooLarge.NoFault = true // One caller's large requests must not close the capability to others.
		return Response{}, tooLarge
	}
	return Response{reply.StatusCode, reply.Header, body}, nil
}

// JSON is [Client.Do] that asks for JSON and decodes a 2xx reply into out.
// Check out afterwards: many services send their errors with status 200.
func (c *Client) JSON(ctx context.Context, r Request, out any) (Response, error) {
	header := http.Header{"Accept": {"application/json"}}
	setAll(header, r.Header)
	r.Header = header
	response, err := c.Do(ctx, r)
	if err == nil && json.Unmarshal(response.Body, out) != nil {
		err = c.Unexpected("it is not the JSON that was asked for")
	}
	return response, err
}

// Unexpected is the error for a reply that arrived but cannot be used. Clients
// see the reason, so never quote the reply in it.
func (c *Client) Unexpected(reason string) error {
	return c.fail(sdk.KindFailed, nil, "sent an unexpected reply: "+reason+effects.TryAgain)
}

func (c *Client) build(ctx context.Context, r Request) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	maps.Copy(query, c.Query)
	maps.Copy(query, r.Query)
	// Not every server reads "+" as a space, but all read "%20" so.
	added := strings.ReplaceAll(query.Encode(), "+", "%20")
	request.URL.RawQuery = strings.Trim(request.URL.RawQuery+"&"+added, "&")

	request.Header.Set("User-Agent", userAgent())
	if call := sdk.Call(ctx); c.Trace && call.Traceparent != "" {
		if request.Header.Set("Traceparent", call.Traceparent); call.Tracestate != "" {
			request.Header.Set("Tracestate", call.Tracestate)
		}
	}
	setAll(request.Header, c.Header)
	setAll(request.Header, r.Header)
	return request, nil
}

// send makes the request, and reports whether it ever had a connection. If not,
// nothing was sent. The error cannot tell this: net/http follows redirects and
// repeats a GET whose kept connection broke, and returns only the last failure.
func send(client *http.Client, request *http.Request) (reply *http.Response, connected bool, err error) {
	// net/http calls GotConn on this goroutine, after any TLS handshake or
	// tunnel and before it writes. WroteRequest may come after Do has returned.
	ctx := httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected = true },
	})
	reply, err = client.Do(request.WithContext(ctx))
	return reply, connected, err
}

func setAll(to, from http.Header) {
	for name, values := range from {
		to[http.CanonicalHeaderKey(name)] = values
	}
}

// redirect keeps credentials at home. net/http alone would pass on headers
// such as X-Api-Key, and would put the first URL, key and all, in Referer.
func (c *Client) redirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects || c.Within != nil && !beneath(c.Within, next.URL) {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer")
	home := next.URL.Scheme == via[0].URL.Scheme && next.URL.Host == via[0].URL.Host
	if !home {
		if next.ContentLength != 0 {
			return http.ErrUseLastResponse
		}
		maps.DeleteFunc(next.Header, func(name string, _ []string) bool { return name != "Accept" && name != "User-Agent" })
	}
	query := next.URL.Query()
	for name, values := range c.Query {
		switch {
		case home && !query.Has(name):
			query[name] = values
		case !home && query.Has(name):
			query.Del(name)
		default:
			continue // A signed URL must stay as it is.
		}
		next.URL.RawQuery = query.Encode()
	}
	return nil
}

func beneath(base, u *url.URL) bool {
	folder := func(u *url.URL) string { return strings.TrimSuffix(path.Clean("/"+u.Path), "/") + "/" }
	return u.Scheme == base.Scheme && strings.EqualFold(u.Host, base.Host) && strings.HasPrefix(folder(u), folder(base))
}

var userAgent = sync.OnceValue(func() string {
	version := "dev"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && strings.HasPrefix(m.Version, "v") {
				version = m.Version[1:]
			}
		}
	}
	return "caphost/" + version + " (+https://" + module + ")"
})
