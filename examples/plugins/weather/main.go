// Weather wraps a web API, with settings, a secret and limits. The API is an
// invented one: main_test.go has a server that speaks it.
package main

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/upstream"
)

type Settings struct {
	BaseURL  string       `json:"base_url" format:"uri" doc:"The service's scheme and host."`
	APIKey   sdk.Secret   `json:"api_key" doc:"The key from your account."`
	FreshFor sdk.Duration `json:"fresh_for" default:"10m" doc:"How long a reading may be reused."`
}

type Query struct {
	City string `json:"city" min:"1" max:"100" doc:"The city's name, in any language."`
	Unit string `json:"unit" enum:"celsius,fahrenheit" default:"celsius" doc:"The temperature's unit."`
}

type Reading struct {
	Temperature float64   `json:"temperature" doc:"In the unit asked for."`
	MeasuredAt  time.Time `json:"measured_at" doc:"When the station measured it."`
}

type weather struct {
	url    string
	client upstream.Client
}

func (w *weather) configure(_ context.Context, _ sdk.Setup, s Settings) (sdk.Limits, error) {
	address, err := url.JoinPath(s.BaseURL, "current")
	if err != nil {
		return sdk.Limits{}, sdk.InvalidArgument("base_url", "must be a URL")
	}
	w.url = address
	w.client = upstream.Client{
		Name:   "the weather service",
		Header: http.Header{"Authorization": {"Bearer " + s.APIKey.Reveal()}},
	}
	return sdk.Limits{
		Timeout:  5 * time.Second,
		Rate:     sdk.Rate{Calls: 20, Per: time.Second},
		CacheTTL: time.Duration(s.FreshFor),
	}, nil
}

func (w *weather) current(ctx context.Context, q Query) (Reading, error) {
	var reply struct {
		Celsius *float64
		Time    time.Time
	}
	response, err := w.client.JSON(ctx, upstream.Request{URL: w.url, Query: url.Values{"city": {q.City}}}, &reply)
	switch {
	case response.Status == http.StatusNotFound:
		return Reading{}, sdk.NotCovered("there is no station in that city; try a larger one nearby")
	case err != nil:
		return Reading{}, err
	case reply.Celsius == nil:
		return Reading{}, w.client.Unexpected("it has no temperature")
	}
	sdk.Logger(ctx).Debug("read a station", "tenant", sdk.Call(ctx).Tenant)
	reading := Reading{Temperature: *reply.Celsius, MeasuredAt: reply.Time}
	if q.Unit == "fahrenheit" {
		reading.Temperature = reading.Temperature*9/5 + 32
	}
	return reading, nil
}

func plugin() sdk.Plugin {
	w := new(weather)
	return sdk.New("weather",
		sdk.Settings(w.configure),
		sdk.Capability("current_weather", "Gives the temperature in a city now. It has no forecast.", w.current, Query{City: "Oslo"}),
	)
}

func main() { sdk.Serve(plugin()) }
