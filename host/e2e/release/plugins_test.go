// Package release runs this checkout against the released commit, which it
// builds from the git history: each one's plugins on the other's host, the
// release's data on today's host, and both hosts on one database.
package release

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

// builder is harness.Build or harness.Released.
type builder func(t testing.TB, pkg string) string

func TestReleasedPluginsServeOnTodaysHost(t *testing.T) {
	t.Parallel()
	pluginsServe(t, harness.Released, harness.Build)
}

func TestTodaysPluginsServeOnTheReleasedHost(t *testing.T) {
	t.Parallel()
	pluginsServe(t, harness.Build, harness.Released)
}

func pluginsServe(t *testing.T, plugin, host builder) {
	const key = "open-sesame"
	weather := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+key:
			w.WriteHeader(http.StatusUnauthorized)
		case r.FormValue("city") != "Oslo":
			w.WriteHeader(http.StatusNotFound)
		default:
			fmt.Fprint(w, `{"celsius":-5,"time":"2026-01-10T08:00:00Z"}`)
		}
	}))
	t.Cleanup(weather.Close)
	program := host(t, "host/cmd/caphost")
	h := harness.New(t, fmt.Sprintf(`
plugin "greeter" { command = [%q] }
plugin "company-calendar" { command = [%q] }
plugin "holiday-cn" {}
plugin "weather" {
  command = [%q]
  settings {
    base_url = %q
    api_key  = env("WEATHER_API_KEY")
  }
}`, plugin(t, "examples/plugins/greeter"), plugin(t, "examples/plugins/company-calendar"), plugin(t, "examples/plugins/weather"), weather.URL)+
		harness.Fixture("a", `calls = ["echo/b"]`)+harness.Fixture("b")+harness.Everyone,
		"WEATHER_API_KEY="+key, "FIXTURE="+plugin(t, "host/internal/harness/fixture"))
	h.Program = program
	h.Start()

	c := h.Client()
	for _, step := range []struct {
		capability, arguments string
		code                  call.Code
		want                  string
	}{
		{"greeter", `{"name":"Ada"}`, "", "Hello, Ada!"},
		{"greeter", `{}`, call.InvalidArgument, "name"},
		// The host's own provider shares this capability, so the two contracts must agree.
		{"public_holiday", `{"region":"XC","start_date":"2026-08-01","end_date":"2026-08-31"}`, "", "Founders' Day"},
		{"public_holiday", `{"region":"CN","start_date":"2026-10-01","end_date":"2026-10-01"}`, "", "国庆节"},
		{"current_weather", `{"city":"Oslo","unit":"fahrenheit"}`, "", `"temperature":23`},
		{"current_weather", `{"city":"Limbo"}`, call.NotCovered, "no station"},
		{"echo", `{"text":"é 汉字"}`, "", "é 汉字"},
		{"echo", `{"do":"a:children"}`, "", "b:succeeded"},
		{"echo", `{"do":"a:fail"}`, "", `"provider":"b"`},
		{"echo", `{"do":"invalid"}`, call.InvalidArgument, "liking"},
	} {
		for _, via := range []harness.Transport{harness.HTTP, harness.MCP202607} {
			if a := c.Expect(step.code, via, step.capability, step.arguments); !strings.Contains(string(a.Result)+a.Message, step.want) {
				t.Errorf("%s %s over %s: want %q in %s", step.capability, step.arguments, via, step.want, a)
			}
		}
	}
	// The plugin declares its cache's lifetime to the host.
	if a := c.Expect("", harness.HTTP, "current_weather", `{"city":"Oslo","unit":"fahrenheit"}`); !a.Execution.Cached {
		t.Errorf("a repeated reading was not cached: %s", a)
	}
	c.Books()
	h.Stop()
}
