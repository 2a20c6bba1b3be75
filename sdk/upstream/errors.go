package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/internal/effects"
)

const (
	defaultWait = 10 * time.Second
	// The longest wait that services really ask for is a daily budget's. One
	// wild header must not take a provider away for longer.
	maxWait = 24 * time.Hour
)

func (c *Client) fail(kind sdk.Kind, cause error, what string) *sdk.Error {
	return &sdk.Error{Kind: kind, Message: cmp.Or(c.Name, "the upstream service") + " " + what, Cause: cause}
}

// refused is the error for a status outside 2xx.
func (c *Client) refused(r Response) *sdk.Error {
	wait, told := retryAfter(r.Header, time.Now())
	status := fmt.Sprintf("(HTTP %d)", r.Status)
	switch {
	case r.Status == http.StatusTooManyRequests, r.Status == http.StatusServiceUnavailable && told:
		err := c.fail(sdk.KindBusy, nil, "asked us to wait "+status+effects.TryAgain)
		err.RetryAfter = wait
		return err
	case r.Status == http.StatusRequestTimeout, r.Status == http.StatusGatewayTimeout:
		return c.fail(sdk.KindTimeout, nil, "timed out "+status+effects.TryAgain)
	case r.Status == http.StatusUnauthorized, r.Status == http.StatusForbidden:
		return c.fail(sdk.KindFailed, nil, "denied access "+status+"; the operator should check this provider's credentials")
	case r.Status >= http.StatusInternalServerError:
		return c.fail(sdk.KindFailed, nil, "failed "+status+effects.TryAgain)
	case r.Status < http.StatusBadRequest:
		return c.fail(sdk.KindFailed, nil, "sent a redirect that cannot be followed "+status)
	}
	return c.fail(sdk.KindFailed, nil, "refused the request "+status)
}

// retryAfter reads Retry-After as seconds or as a date. A date is measured
// against the server's own clock, when it sends that.
func retryAfter(h http.Header, now time.Time) (wait time.Duration, told bool) {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		wait = time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second))
	} else if until, err := http.ParseTime(value); err == nil {
		if date, err := http.ParseTime(h.Get("Date")); err == nil {
			now = date
		}
		wait = until.Sub(now)
	} else {
		return defaultWait, false
	}
	return min(max(wait, time.Second), maxWait), true
}

// broken is the error for an exchange that did not finish.
func (c *Client) broken(ctx context.Context, err error, what string) *sdk.Error {
	if timeout, ok := errors.AsType[net.Error](err); ctx.Err() != nil || ok && timeout.Timeout() {
		return c.fail(sdk.KindTimeout, ctx.Err(), "did not answer in time"+effects.TryAgain)
	}
	return c.fail(sdk.KindFailed, cause(err), what+effects.TryAgain)
}

// cause says why for the log. The errors of net/http quote URLs and whatever
// the server sent, so only parts known to do neither are kept.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host name did not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the TLS certificate was not accepted")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the connection closed early")
	}
	return errors.New("the address, a header, the proxy or the reply is not valid HTTP")
}
