package oauth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	documentTimeout = 5 * time.Second
	maxDocuments    = 1000
	maxFetches      = 16
	keepDocument    = 15 * time.Minute
	keepFailure     = 10 * time.Second
)

// Network is how clients' documents are reached.
type Network struct {
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// Dial is only ever given a public address, in digits.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Roots is nil for the system's.
	Roots *x509.CertPool
}

// Internet returns the real Network.
func Internet() Network {
	return Network{Resolve: net.DefaultResolver.LookupNetIP, Dial: (&net.Dialer{Timeout: documentTimeout / 2}).DialContext}
}

// special lists what IsGlobalUnicast and IsPrivate leave over of IANA's
// special-purpose registries. Some of IPv6's lead to any IPv4 address.
var special = func() (prefixes []netip.Prefix) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15
		198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}()

var globalIPv6 = netip.MustParsePrefix("2000::/3")

func public(a netip.Addr) bool {
	a = a.Unmap()
	return a.IsGlobalUnicast() && !a.IsPrivate() && (a.Is4() || globalIPv6.Contains(a)) &&
		!slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(a) })
}

// errNotPublic is also for a name that has no address, so that nobody learns which private names exist.
var errNotPublic = errors.New("its host has no public address")

// dialPublic dials the very addresses that it has checked, so a name that
// answers differently a second time gains nothing.
func (n Network) dialPublic(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := n.Resolve(ctx, "ip", host)
	if err != nil || len(addresses) == 0 || slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !public(a) }) {
		return nil, errNotPublic
	}
	for _, a := range addresses[:min(len(addresses), 4)] {
		if conn, err = n.Dial(ctx, network, net.JoinHostPort(a.Unmap().String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

// documents fetches the metadata of clients whose id is a URL.
type documents struct {
	http    *http.Client
	now     func() time.Time
	known   *lru.Cache[string, document]
	flights singleflight.Group
	fetches chan struct{}
}

type document struct {
	client  *client
	problem error
	expires time.Time
}

func newDocuments(network Network, now func() time.Time) *documents {
	known, _ := lru.New[string, document](maxDocuments) // It fails only for no size.
	return &documents{
		now: now, fetches: make(chan struct{}, maxFetches), known: known,
		http: &http.Client{
			Timeout:       documentTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			// No proxy, which would resolve the name for itself.
			Transport: &http.Transport{
				DialContext: network.dialPublic, TLSClientConfig: &tls.Config{RootCAs: network.Roots}, TLSHandshakeTimeout: documentTimeout,
				DisableKeepAlives: true, MaxResponseHeaderBytes: maxBody,
			},
		},
	}
}

var errBusy = errors.New("too many programs are being looked up, so try again in a minute")

// get asks admit before it fetches.
func (d *documents) get(ctx context.Context, id string, admit func() bool) (*client, error) {
	if u, err := url.Parse(id); err != nil || u.Hostname() == "" || u.User != nil || strings.Contains(id, "#") ||
		len(u.Path) < 2 || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return nil, errors.New("its client_id must be an https URL with a plain path, and no user or fragment")
	}
	if known, ok := d.known.Get(id); ok && d.now().Before(known.expires) {
		return known.client, known.problem
	}
	if !admit() {
		return nil, errBusy
	}
	found, err, _ := d.flights.Do(id, func() (any, error) {
		select {
		case d.fetches <- struct{}{}:
			defer func() { <-d.fetches }()
		default:
			return nil, errBusy
		}
		c, err := d.fetch(context.WithoutCancel(ctx), id) // Others may be waiting for it.
		keep := keepDocument
		if err != nil {
			keep, err = keepFailure, fmt.Errorf("the document at its client_id cannot be used: %w", err)
		}
		d.known.Add(id, document{c, err, d.now().Add(keep)})
		return c, err
	})
	if err != nil {
		return nil, err
	}
	return found.(*client), nil
}

func (d *documents) fetch(ctx context.Context, id string) (*client, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "caphost")
	response, err := d.http.Do(request)
	if errors.Is(err, errNotPublic) {
		return nil, errNotPublic
	} else if err != nil {
		return nil, errors.New("its host did not answer over HTTPS with a valid certificate")
	}
	defer func() { _ = response.Body.Close() }()
	var c client
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("its host answered with status %d", response.StatusCode)
	case readJSON(http.MaxBytesReader(nil, response.Body, maxBody), &c) != nil:
		return nil, errors.New("it is not a client's metadata, in at most 16 KiB of JSON")
	case c.ID != id:
		return nil, errors.New("it names another client_id")
	}
	return &c, c.tidy()
}
