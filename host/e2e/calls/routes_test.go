package calls

import (
	"encoding/csv"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func expectError(t *testing.T, c harness.Client, method, path, body string, status int, says string) call.Error {
	t.Helper()
	r, err := c.Do(method, path, body)
	must.Succeed(t, err)
	e := must.Decode[call.Error](t, r.Body)
	if r.Status != status || !strings.Contains(e.Error(), says) || e.RequestID != r.Header.Get("X-Request-Id") ||
		(r.Header.Get("WWW-Authenticate") == "Bearer") != (status == http.StatusUnauthorized) {
		t.Errorf("%s %s %s: want %d and %q, got %d %v %s", method, path, body, status, says, r.Status, r.Header, r.Body)
	}
	return e
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, `plugin "holiday-cn" {}
usage { timezone = "Pacific/Kiritimati" }
tenant "other" { allow = ["echo/one"] }
`+harness.Fixture("one")+harness.Fixture("two", "units = 3")+harness.Everyone)
	c, other := h.Client(), h.NewClient("other")
	first := c.Expect("", harness.HTTP, "public_holiday", `{"invocation_id":"a",`+goldenWeek+`}`)
	c.Expect("", harness.HTTP, "echo", "\ufeff{\r\n\"invocation_id\": \"b\"\r\n}\r\n", "Content-Type", "text/plain")
	between := time.Now()
	c.Expect(call.ProviderFailed, harness.HTTP, "echo", `{"invocation_id":"c","provider":"two","do":"fail"}`)
	c.Expect(call.InvalidArgument, harness.HTTP, "echo", `{"invocation_id":"d","text":1}`)
	last := c.Expect("", harness.HTTP, "echo", `{"invocation_id":"e","provider":"two"}`)
	other.Expect("", harness.HTTP, "echo", "")
	books := c.Books()
	day := func(a harness.Answer, offset int) string {
		return time.Time(a.Execution.StartedAt).UTC().Add(14*time.Hour).AddDate(0, 0, offset).Format(time.DateOnly)
	}

	t.Run("filters and pages", func(t *testing.T) {
		for query, want := range map[string][2]string{ // executions, and calls
			"":                         {"ecba", "edcba"},
			"limit=1":                  {"ecba", "edcba"},
			"limit=99999&status=":      {"ecba", "edcba"},
			"capability=echo&limit=2":  {"ecb", "edcb"},
			"provider=two":             {"ec", "ec"},
			"status=failed":            {"c", "c"},
			"status=succeeded&limit=2": {"eba", "eba"},
			"provider=%27+OR+1%3D1%00": {"", ""},
			"since=" + url.QueryEscape(between.Format(time.RFC3339Nano)):                   {"ec", "edc"},
			"until=" + between.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano):       {"ba", "ba"},
			"since=" + day(first, 0) + "&until=" + day(last, 0):                            {"ecba", "edcba"},
			"since=1900-01-01&until=9999-12-31":                                            {"ecba", "edcba"},
			"since=" + day(last, 1):                                                        {"", ""},
			"until=" + day(first, -1):                                                      {"", ""},
			"capability=echo&provider=two&status=succeeded&limit=1&since=" + day(first, 0): {"e", "e"},
		} {
			for i, list := range words("executions", "calls") {
				var got string
				for _, item := range harness.List[struct {
					ID string `json:"invocation_id"`
				}](c, "/v1/"+list+"?"+query) {
					got += item.ID
				}
				if got != want[i] {
					t.Errorf("%s?%s gives %q, want %q", list, query, got, want[i])
				}
			}
		}
		for _, status := range words("refused", "invalid_argument") {
			if got := harness.List[audit.Entry](c, "/v1/calls?status="+status); len(got) != 1 || got[0].InvocationID != "d" {
				t.Errorf("the %s calls are %+v", status, got)
			}
		}
	})

	t.Run("usage", func(t *testing.T) {
		for query, want := range map[string]int{
			"since=" + day(first, 0) + "&until=" + day(last, 0): len(books.Usage), "since=" + day(last, 1): 0, "until=" + day(first, -1): 0,
		} {
			if got := harness.List[usage.Row](c, "/v1/usage?"+query); len(got) != want {
				t.Errorf("usage?%s gives %+v", query, got)
			}
		}
		r, err := c.Do(http.MethodGet, "/v1/usage?format=csv", "")
		must.Succeed(t, err)
		records, err := csv.NewReader(strings.NewReader(string(r.Body))).ReadAll()
		must.Succeed(t, err)
		want := words("default", day(first, 0), "public_holiday", "holiday-cn", "1", "1", "0", "0", "1")
		if len(records) != len(books.Usage)+1 || !slices.ContainsFunc(records, func(r []string) bool { return slices.Equal(r, want) }) ||
			!strings.HasPrefix(r.Header.Get("Content-Type"), "text/csv") {
			t.Errorf("the CSV is %s", r.Body)
		}
	})

	t.Run("a tenant sees only its own", func(t *testing.T) {
		if b := other.Books(); len(b.Executions) != 1 || len(b.Calls) != 1 || len(b.Usage) != 1 {
			t.Errorf("the other tenant sees %+v", b)
		}
		for _, id := range words("a", first.Execution.ID, "a%00b") {
			expectError(t, other, "GET", "/v1/executions/"+id, "", 404, "not_found")
		}
		hidden := expectError(t, other, "POST", "/v1/capabilities/public_holiday", "{}", 404, "not_found")
		expectError(t, other, "POST", "/v1/capabilities/nothing", "{}", 404, hidden.Message)
		if r, err := other.Do("GET", "/v1/openapi.json", ""); err != nil || strings.Contains(string(r.Body), "holiday") || strings.Contains(string(r.Body), `"two"`) {
			t.Errorf("the other tenant's OpenAPI is %s (error: %v)", r.Body, err)
		}
	})

	t.Run("replies are as OpenAPI says", func(t *testing.T) {
		document, err := c.Do("GET", "/v1/openapi.json", "")
		must.Succeed(t, err)
		const inJSON = "/content/application~1json/schema"
		answer := func(path, method string) string {
			return "/paths/" + url.PathEscape(strings.ReplaceAll(path, "/", "~1")) + "/" + method + "/responses/200" + inJSON
		}
		validate(t, compile(t, document.Body, answer("/v1/capabilities/public_holiday", "post")), first.Body)
		for _, path := range words("/v1/capabilities", "/v1/executions", "/v1/executions/{id}", "/v1/calls", "/v1/usage") {
			r, err := c.Do("GET", strings.Replace(path, "{id}", "a", 1), "")
			must.Succeed(t, err)
			validate(t, compile(t, document.Body, answer(path, "get")), r.Body)
		}
		conflict := c.Expect(call.InvocationConflict, harness.HTTP, "echo", `{"invocation_id":"c"}`)
		validate(t, compile(t, document.Body, "/components/responses/Error"+inJSON), conflict.Body)
	})

	t.Run("mistakes", func(t *testing.T) {
		for path, says := range map[string]string{
			"executions?status=done": `"status"`, "calls?limit=0": `"limit"`, "calls?cursor=" + first.Execution.ID: `"cursor"`, "usage?since=2026-02-30": `"since"`,
			"usage?format=xml": `"format"`, "executions?capabilty=echo": `"capabilty"`, "calls?since=%zz": "malformed", "calls?provider=one&provider=two": `"provider" must be given once`,
		} {
			expectError(t, c, "GET", "/v1/"+path, "", 400, says)
		}
		for _, body := range words(`{"text":`, `{} {}`, `{'text':'a'}`, "text=a") {
			expectError(t, c, "POST", "/v1/capabilities/echo", body, 400, "not valid JSON")
		}
		expectError(t, c, "GET", "/v1/capabilities/echo", "", 405, "POST")
		expectError(t, c, "DELETE", "/v1/executions/a", "", 405, "GET")
		for _, path := range words("/", "/v1/nothing", "/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server/v1/mcp") {
			expectError(t, harness.Client{Host: h}, "GET", path, "", 404, "not_found")
		}
	})

	t.Run("keys", func(t *testing.T) {
		for _, path := range words("/healthz", "/readyz") {
			if r, err := (harness.Client{Host: h}).Do("GET", path, ""); err != nil || r.Status != http.StatusOK {
				t.Errorf("%s: %d (error: %v)", path, r.Status, err)
			}
		}
		c.Expect("", harness.HTTP, "echo", "{}", "Authorization", "bearer  "+c.Key)
		h.Run("key", "revoke", other.Books().Calls[0].KeyID)
		expired := strings.TrimSpace(h.Run("key", "create", "--tenant", "default", "--expires", "1s"))
		admin := strings.TrimSpace(h.Run("key", "create", "--admin"))
		for _, key := range words("", "zsk_short", c.Key[:len(c.Key)-1]+"!", admin, other.Key, expired) {
			stranger := harness.Client{Host: h, Key: key}
			testenv.Eventually(t, func() error {
				if r, err := stranger.Do("GET", "/v1/usage", ""); r.Status != http.StatusUnauthorized {
					return errors.Join(fmt.Errorf("the key gets %d", r.Status), err)
				}
				return nil
			})
			for _, path := range words("capabilities", "executions", "executions/a", "calls", "openapi.json") {
				expectError(t, stranger, "GET", "/v1/"+path, "", 401, "unauthenticated")
			}
			for _, path := range words("capabilities/echo", "mcp") {
				expectError(t, stranger, "POST", "/v1/"+path, "{}", 401, "unauthenticated")
			}
		}
	})
}
