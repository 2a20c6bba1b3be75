// Command provider is the benchmarks' plugin, written as any author's would be.
// Its capability fetches a catalogue from an upstream. COPIES, if set, adds so
// many more under other names.
package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strconv"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/upstream"
)

type settings struct {
	URL string `json:"url" doc:"The upstream."`
}

type query struct {
	Search string `json:"search" doc:"Words to look for."`
}

type catalogue struct {
	Total int `json:"total" doc:"How many items there are."`
	Items []struct {
		ID      int     `json:"id" doc:"The item's number."`
		Name    string  `json:"name" doc:"What it is called."`
		Price   float64 `json:"price" doc:"What it costs."`
		InStock bool    `json:"in_stock" doc:"Whether it can be had."`
		Summary string  `json:"summary" doc:"What it is."`
	} `json:"items" doc:"The items found."`
}

func main() {
	var source string
	client := upstream.Client{Name: "the catalogue"}
	fetch := func(ctx context.Context, q query) (found catalogue, err error) {
		_, err = client.JSON(ctx, upstream.Request{URL: source, Query: url.Values{"search": {q.Search}}}, &found)
		return found, err
	}
	parts := []sdk.Part{
		sdk.Capability("fetch", "Searches the catalogue.", fetch),
		sdk.Settings(func(_ context.Context, _ sdk.Setup, s settings) (sdk.Limits, error) {
			source = s.URL
			return sdk.Limits{}, nil
		}),
	}
	copies, _ := strconv.Atoi(os.Getenv("COPIES"))
	for i := range copies {
		parts = append(parts, sdk.Capability(fmt.Sprintf("fetch_%03d", i), "Searches the catalogue.", fetch))
	}
	sdk.Serve(sdk.New("provider", parts...))
}
