package oauth_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// publicAddress is only ever handed to a stand-in, which does not dial it.
const publicAddress = "11.0.0.1"

// The resolver and the dialler are stand-ins, and nothing is dialled.
func TestADocumentIsNeverFetchedFromAPrivateAddress(t *testing.T) {
	r := newRig(t)
	var answer, dialled []string
	r.network.Resolve = func(context.Context, string, string) (addresses []netip.Addr, _ error) {
		for _, text := range answer {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		answer = []string{"127.0.0.1"} // for anyone who asks twice
		return addresses, nil
	}
	r.network.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
		dialled = append(dialled, address)
		return nil, errors.New("nothing is dialled")
	}
	r.restart()
	for i, private := range strings.Fields(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 192.0.0.1 198.18.0.1 224.0.0.1
		240.0.0.1 255.255.255.255 :: ::1 fd00::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1`) {
		answer = []string{private}
		r.authorize("client_id", fmt.Sprintf("https://client.example/%d.json", i)).is(400, "no public address")
		answer = []string{publicAddress, private}
		r.authorize("client_id", fmt.Sprintf("https://client.example/both-%d.json", i)).is(400, "no public address")
	}
	for _, id := range []string{"http://client.example/c.json", "https://client.example", "https://client.example/", "https://user@client.example/c", "https://client.example/a/../c", "https://client.example/c#d"} {
		answer = []string{publicAddress}
		r.authorize("client_id", id).is(400, "client_id")
	}
	equal(t, "dialled", fmt.Sprint(dialled), "[]")
	r.authorize("client_id", "https://client.example/c.json").is(400, "did not answer")
	equal(t, "dialled", fmt.Sprint(dialled), "["+publicAddress+":443]")
}

func TestADocumentIsCheckedBoundedAndCached(t *testing.T) {
	r := newRig(t)
	const publisher = "https://example.com" // the name in httptest's certificate
	var fetches atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fetches.Add(1)
		id, padding := publisher+request.URL.Path, ""
		switch request.URL.Path {
		case "/moved":
			http.Redirect(w, request, "/client.json", http.StatusFound)
			return
		case "/other":
			id = publisher + "/client.json"
		case "/large":
			padding = strings.Repeat(" ", 17<<10)
		}
		// As Claude Code's and ChatGPT's are said to be.
		_, _ = fmt.Fprintf(w, `{"client_id":%q,"client_name":"Described","token_endpoint_auth_method":"private_key_jwt",
			"redirect_uris":["http://localhost/callback","http://127.0.0.1/callback",%q]}%s`, id, redirect, padding)
	}))
	defer server.Close()
	r.network.Roots = x509.NewCertPool()
	r.network.Roots.AddCert(server.Certificate())
	r.network.Resolve = func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr(publicAddress)}, nil
	}
	r.network.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	r.restart()

	r.clientID = publisher + "/client.json"
	r.authorize("redirect_uri", "http://localhost:5000/callback").is(200, "Described", `id="publisher">example.com`, "localhost:5000", "on this computer")
	r.authorize("redirect_uri", "https://other.example/").is(400, "redirect_uri is not one")
	r.calls(r.refresh(r.withKey()).is(200), true)
	equal(t, "fetches", fetches.Load(), 1)
	r.pass(16 * time.Minute)
	r.authorize().is(200)
	equal(t, "fetches", fetches.Load(), 2)

	for path, want := range map[string]string{"/moved": "status 302", "/other": "another client_id", "/large": "at most 16 KiB"} {
		r.authorize("client_id", publisher+path).is(400, want)
		r.authorize("client_id", publisher+path).is(400, want)
	}
	equal(t, "fetches", fetches.Load(), 5)
	for i := range 100 {
		r.authorize("client_id", fmt.Sprint(publisher, "/", i))
	}
	equal(t, "fetches in a flood", fetches.Load(), 61)
	r.authorize().is(200)

	r.settings.Documents = false
	r.Configure(r.settings)
	r.authorize().is(400, "not from this host")
	r.send(site+"/.well-known/oauth-authorization-server", "").is(200, `"client_id_metadata_document_supported":false`)
}
