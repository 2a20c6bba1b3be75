package docs_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

const holidays = `plugin "holiday-world" {}` + harness.Everyone

func TestTheDefaultsServeTheManualAndTheAPIFromTheFirstRequest(t *testing.T) {
	t.Parallel()
	defaults, err := os.ReadFile("../../../plugins.hcl")
	must.Succeed(t, err)
	h := harness.Start(t, string(defaults), "CAPHOST_ADMIN__LISTEN=127.0.0.1:0")
	r, providers := reader{url: h.URL()}, h.Status().Providers
	// Only a plugin that outlasts the host's wait for it is documented later.
	expect := r.expect
	if time.Since(time.Time(h.Status().StartedAt)) > 2*time.Second {
		expect = r.await
	}
	for _, name := range []string{"public_holiday", "scholarly_search"} {
		operation := fmt.Sprintf(`"platform":"v1","opId":"call_%s"`, name)
		expect(t, "docs_get_operation", operation, `"path":"/v1/capabilities/`+name, fmt.Sprintf(`"baseUrl":%q`, h.URL()), `"invocation_id"`, `"bearer"`)
		view := r.call(t, "docs_get_operation", operation)
		for _, p := range providers {
			// "arxiv" and "openalex" are also kinds of id.
			if strings.Contains(view, p.Name) && !strings.Contains(view, `"`+p.Name+`":{`) {
				t.Errorf("%s names %s: %s", name, p.Name, view)
			}
		}
	}
	r.expect(t, "docs_get_tutorial", `"slug":"getting-started"`, `"title":"快速开始"`)
	r.expect(t, "docs_get_tutorial", `"slug":"configuration"`, `"locale":"en-US"`)
}

func TestReloadsSwitchItOnAndChangeWhatItShows(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, holidays)
	r := reader{url: h.URL()}
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		if got := r.send(t, method, endpoint, ping); got.status != http.StatusForbidden || got.body != `{"error":"MCP is not enabled"}` {
			t.Errorf("%s while off: %+v", method, got)
		}
	}
	reload := func(plugins, settings string) {
		if problem := h.Reconfigure(plugins + "docs {\nrate_limit = \"none\"\n" + settings + "\n}").Problem; problem != "" {
			t.Fatal(problem)
		}
	}

	reload(holidays, "")
	if got := r.call(t, "docs_list_operations", `"platform":"v1"`); !strings.Contains(got, "get_usage") || strings.Contains(got, "public_holiday") {
		t.Errorf("with no docs.capabilities, v1 has %s", got)
	}

	const operation = `"platform":"v1","opId":"call_public_holiday"`
	const listed = `capabilities = ["public_holiday"]`
	reload(holidays, listed+"\nsearch = true")
	r.expect(t, "docs_get_operation", operation, `"start_date"`)
	r.expect(t, "docs_search", `"platform":"v1","query":"holidays"`, "call_public_holiday")

	reload("", listed)
	r.expect(t, "docs_get_operation", operation, "operation not found")

	reload("", fmt.Sprintf("dir = %q", folder{"platforms/v1.yaml": pets}.write(t)))
	r.expect(t, "docs_list_catalog", "", `"title":"Pets","slug":"v1"`, `"total":1`)

	reload("", "enabled = false")
	must.Succeed(t, holds(r.post(t, ping).body, "MCP is not enabled"))
}
