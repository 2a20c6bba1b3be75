package authors_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// nodeExample returns the folder of an example whose packages are installed.
func nodeExample(t *testing.T, name string) string {
	t.Helper()
	testenv.Program(t, "node")
	dir := filepath.Join(harness.Root(), "examples", name)
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		testenv.Missing(t, "needs npm ci in examples/"+name)
	}
	return dir
}

// Each is served by the block that its check printed.
func TestTheGoExamplePluginsPassAndServe(t *testing.T) {
	t.Parallel()
	const key = "open-sesame"
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+key:
			w.WriteHeader(http.StatusUnauthorized)
		case r.FormValue("city") == "Limbo":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"celsius":-5,"time":"2026-01-10T08:00:00Z"}`)
		}
	}))
	t.Cleanup(service.Close)
	h := harness.New(t, "", "WEATHER_API_KEY="+key)
	weather := h.Run("plugin", "check", "--set", "base_url="+service.URL, "--set", "api_key="+key, "--unpaced",
		"--slow", `current_weather {"city":"Limbo"}`, "--", harness.Build(t, "examples/plugins/weather"))
	mustHave(t, weather, "sha256", service.URL, `env("WEATHER_API_KEY")`, `# fresh_for = "10m"`)
	calendar := h.Run("plugin", "check", "--network=false", "--", harness.Build(t, "examples/plugins/company-calendar"))
	mustHave(t, calendar, "network = false")
	h.Write("templates/hello.txt", "Hello, ${name}.")
	letters := h.Run("plugin", "check", "--set", "folder=templates", "--", harness.Build(t, "examples/plugins/letters"))
	h.Write("plugins.hcl", harness.Everyone+"plugin \"holiday-world\" {}\n"+weather+calendar+letters)
	h.Start()

	c := h.Client()
	mustHave(t, string(c.Expect("", harness.MCP202607, "letter_hello", `{"name":"Ada"}`).Body), `"uri":"attachment:///hello.txt","mimeType":"text/plain","text":"Hello, Ada."`)
	mustHave(t, string(c.Expect("", harness.MCP202511, "current_weather", `{"city":"Oslo","unit":"fahrenheit"}`).Result), `"temperature":23`)
	mustHave(t, string(c.Expect("", harness.HTTP, "public_holiday", `{"region":"xc","start_date":"2026-08-01","end_date":"2026-08-31"}`).Result), "Founders' Day")
}

func TestTheJavaScriptPluginPassesAndServes(t *testing.T) {
	t.Parallel()
	dir := nodeExample(t, "plugins/javascript")
	h := harness.New(t, "")
	block := run(t, dir, nil, testenv.Program(t, "sh"), "-ec", `caphost() { "$0" "$@"; }; `+harness.Snippets(t, "plugin-protocol.md", "sh")[0], h.Program)
	if strings.Contains(block, "sha256") {
		t.Errorf("the block pins the interpreter:\n%s", block)
	}
	h.Write("plugins.hcl", harness.Everyone+block)
	h.Start()
	for _, via := range harness.Transports {
		mustHave(t, string(h.Client().Expect("", via, "word_count", `{"text":"To be, or not"}`).Result), `"words":4`)
	}
	h.Client().Expect(call.InvalidArgument, harness.HTTP, "word_count", `{"text":4}`)
	h.Stop()
}

func TestTheExampleClientsCallAHost(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Everyone+`plugin "holiday-cn" {}`)
	env := []string{"CAPHOST_URL=" + h.URL(), "CAPHOST_KEY=" + h.Client().Key}
	const first, last = "2026-10-01 国庆节 holiday\n", "\n3 working days\n"
	t.Run("curl", func(t *testing.T) {
		testenv.Program(t, "curl")
		mustHave(t, run(t, root, env, testenv.Program(t, "sh"), "examples/clients/curl/holidays.sh"), `"date":"2026-10-01"`, `"working_days":3`)
	})
	t.Run("go", func(t *testing.T) {
		// Built here, since the harness would name this program "go".
		mustHave(t, run(t, root, env, "go", "run", "./examples/clients/go"), first, last)
	})
	t.Run("typescript", func(t *testing.T) {
		mustHave(t, run(t, nodeExample(t, "clients/typescript"), env, "node", "client.ts"), first, last)
	})
}

func TestTheExampleConsumerTotalsABill(t *testing.T) {
	t.Parallel()
	program := harness.Build(t, "examples/consumers/bill")
	h := harness.New(t, harness.Everyone+`
		tenant "acme" { allow = ["*"] }
		plugin "holiday-world" { units = 3 }
		nats {
		  listen = env("NATS_ADDRESS")
		  token  = "for-readers-only"
		}`)
	address := harness.FreeAddress(t).String()
	h.Env = append(h.Env, "NATS_ADDRESS="+address)
	h.Start()
	expectBill := func(rows string) {
		t.Helper()
		h.Settle()
		env := []string{"NATS_URL=nats://" + address, "NATS_TOKEN=for-readers-only"}
		if got := run(t, h.Dir, env, program, "-cents", "2"); got != "tenant,calls,units,cents\n"+rows {
			t.Errorf("got:\n%swant the rows:\n%s", got, rows)
		}
	}
	expectBill("")

	const query = `{"region":%q,"start_date":"2026-01-01","end_date":"2026-01-31"}`
	acme := h.NewClient("acme")
	for _, c := range []harness.Client{acme, acme, h.Client()} {
		c.Expect("", harness.HTTP, "public_holiday", fmt.Sprintf(query, "US"))
	}
	acme.Expect(call.NotCovered, harness.HTTP, "public_holiday", fmt.Sprintf(query, "XZ"))
	expectBill("acme,2,6,12\ndefault,1,3,6\n")
}
