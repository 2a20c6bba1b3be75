package upstream

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/caphost/caphost/sdk"
)

// changes reports whether the request may change something.
func (r Request) changes() bool {
	switch cmp.Or(r.Method, http.MethodGet) {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return false
	}
	return !r.ReadOnly
}

// refusedAction is an action's error for a status outside 2xx. Only a 4xx says
// that nothing was done: a proxy may send 408 or any 5xx for a request that the
// service behind it went on with, and a redirect often follows a success.
func (c *Client) refusedAction(r Response) *sdk.Error {
	status := fmt.Sprintf("(HTTP %d)", r.Status)
	switch {
	case r.Status == http.StatusRequestTimeout, r.Status == http.StatusGatewayTimeout:
		return c.fail(sdk.KindTimeout, nil, "timed out "+status)
	case r.Status >= http.StatusInternalServerError:
		return c.fail(sdk.KindFailed, nil, "failed "+status)
	case r.Status < http.StatusBadRequest:
		return c.fail(sdk.KindFailed, nil, "sent a redirect that was not followed "+status)
	}
	err := c.refused(r)
	err.NotRun = true
	if err.Kind == sdk.KindFailed && r.Status != http.StatusUnauthorized && r.Status != http.StatusForbidden {
		err.Kind = sdk.KindRejected
	}
	return err
}
