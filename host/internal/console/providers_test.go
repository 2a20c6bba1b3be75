package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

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
