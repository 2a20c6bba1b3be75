package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/sdktest"
)

// service starts a stand-in for the API, and returns settings that point at it.
func service(t *testing.T) sdktest.Option {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch city := r.FormValue("city"); {
		case r.Header.Get("Authorization") != "Bearer test-key":
			w.WriteHeader(http.StatusUnauthorized)
		case city == "Oslo":
			fmt.Fprint(w, `{"celsius":-5,"time":"2026-01-10T08:00:00Z"}`)
		case city == "Limbo":
			<-r.Context().Done()
		case city == "Blank":
			fmt.Fprint(w, `{}`)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return sdktest.Settings(map[string]any{"base_url": server.URL, "api_key": "test-key"})
}

func TestConforms(t *testing.T) {
	sdktest.Check(t, plugin(), service(t), sdktest.Slow("current_weather", Query{City: "Limbo"}))
}

func TestCurrentWeather(t *testing.T) {
	p := sdktest.Start(t, plugin(), service(t))
	var got Reading
	if err := p.Call("current_weather", Query{City: "Oslo", Unit: "fahrenheit"}, &got); err != nil || got.Temperature != 23 {
		t.Errorf("got %+v, %v", got, err)
	}
	for city, want := range map[string]sdk.Kind{"Atlantis": sdk.KindNotCovered, "Blank": sdk.KindFailed, "": sdk.KindInvalidArgument} {
		if e, ok := errors.AsType[*sdk.Error](p.Call("current_weather", Query{City: city}, &got)); !ok || e.Kind != want {
			t.Errorf("%q gave %v, want %s", city, e, want)
		}
	}
}
