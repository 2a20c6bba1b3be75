package sourcetest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caphost/caphost/sdk/scholarly"
)

// Benchmark times a page of 50 works, from the request to the finished result,
// so it includes loopback HTTP. configure points a source at a base URL.
func Benchmark(b *testing.B, handler http.HandlerFunc, configure func(baseURL string) scholarly.Source) {
	server := httptest.NewServer(handler)
	defer server.Close()
	source := configure(server.URL)
	b.ReportAllocs()
	for b.Loop() {
		result, err := scholarly.Call(b.Context(), source, scholarly.Arguments{Query: "tides", Limit: 50})
		if err != nil || len(result.Works) != 50 {
			b.Fatalf("%d works, %v", len(result.Works), err)
		}
	}
}

// Prose is the text of an abstract of ordinary length, 1.5 KB.
func Prose() string {
	return strings.Repeat("Spring tides move sediment across the flats more quickly than models predict. ", 20)
}
