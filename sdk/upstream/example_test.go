package upstream_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/upstream"
)

func Example() {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.FormValue("city") {
		case "Oslo":
			_, _ = fmt.Fprint(w, `{"celsius": 4}`)
		case "Atlantis":
			w.WriteHeader(http.StatusNotFound)
		default:
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer service.Close()

	client := &upstream.Client{Name: "Weather", Header: http.Header{"X-Api-Key": {"secret"}}}
	temperature := func(ctx context.Context, city string) (int, error) {
		var reply struct{ Celsius int }
		response, err := client.JSON(ctx, upstream.Request{URL: service.URL, Query: url.Values{"city": {city}}}, &reply)
		if response.Status == http.StatusNotFound {
			return 0, sdk.NotCovered("there is no station in %s", city)
		}
		return reply.Celsius, err
	}

	for _, city := range []string{"Oslo", "Atlantis", "Lima"} {
		fmt.Println(temperature(context.Background(), city))
	}
	// Output:
	// 4 <nil>
	// 0 there is no station in Atlantis
	// 0 Weather asked us to wait (HTTP 429); try again later
}
