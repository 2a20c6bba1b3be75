package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/status"
)

func TestAThousandCapabilitiesComeAPageAtATime(t *testing.T) {
	p := status.Provider{Name: "big"}
	for i := range 1000 {
		p.Offers = append(p.Offers, status.Offer{Name: fmt.Sprint("tool_", i)})
	}
	var seen []status.Offer
	for next := "/providers/big"; next != ""; {
		address, err := url.Parse(next)
		if err != nil {
			t.Fatal(err)
		}
		l := listOffers(&visit{Request: &http.Request{Form: address.Query()}}, p)
		if seen, next = append(seen, l.Page...), l.Pages.Next; len(l.Page) != pageSize || len(seen) > len(p.Offers) {
			t.Fatalf("%s has %d, which makes %d", address, len(l.Page), len(seen))
		}
	}
	if !slices.Equal(seen, p.Offers) {
		t.Errorf("the pages have %d", len(seen))
	}
}

func TestAnOpenedCircuitIsNotListedAsClosed(t *testing.T) {
	c := &console{Host: Host{Zone: time.UTC}}
	p := status.Provider{Name: "shop", Capabilities: []string{"list", "refund"}}
	p.Admission = admission.State{CircuitState: admission.CircuitState{Circuit: admission.Closed}, Failing: map[string]admission.CircuitState{"list": {Circuit: admission.HalfOpen}}}
	var page strings.Builder
	err := c.parse(access.Viewer)["providers"].ExecuteTemplate(&page, "page", map[string]any{"Period": periods[0], "Providers": []provider{{Provider: p}}})
	if err != nil || !strings.Contains(page.String(), `"Circuit">opened for 1 of 2<`) {
		t.Errorf("%v: %s", err, page.String())
	}
}
