package bench

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite" // for Toolbox's table

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const (
	holidays  = `"region":"CN","start_date":"2026-10-01","end_date":"2026-10-10"`
	search    = `"search":"things"`
	holidayCN = `plugin "holiday-cn" { cache_ttl = "0s" }`
	// Each job's reply must hold its first and last row.
	firstDay, lastDay   = "2026-10-01", "makeup_workday"
	firstItem, lastItem = "Item number 0", "Item number 9"
)

func fetcher(t testing.TB, url string, lines string) string {
	return fmt.Sprintf("plugin \"fetcher\" {\ncommand = [%q]\nsettings { url = %q }\n%s\n}\n", harness.Build(t, "host/bench/provider"), url, lines)
}

// caphost measures calls to a running host. Settling checks that usage has counted each.
func caphost(h *harness.Host, capability, arguments string, want ...string) *server {
	client := h.Client()
	counted := func() (calls int) {
		h.Settle()
		for _, row := range harness.List[usage.Row](client, "/v1/usage") {
			calls += int(row.Succeeded)
		}
		return calls
	}
	total := counted()
	return &server{
		name: "caphost", pids: []int{h.PID()},
		job: job{
			url: h.URL() + "/v1/mcp", keys: []string{client.Key}, want: append(want, `"cached":false`, `"isError":false`),
			body: toolCall(capability, `{`+arguments+`,"invocation_id":"`+freshID+`"}`),
		},
		settle: func(calls int) {
			if total += calls; counted() != total {
				h.T.Fatalf("%d calls were answered, and usage has %d", total, counted())
			}
		},
	}
}

func caphostA(h *harness.Host) *server {
	return caphost(h, "public_holiday", holidays, firstDay, lastDay)
}

// echo gets the same request as caphost does in job A.
func echo(t testing.TB) *server {
	url, pid := startStandIn(t)
	return &server{name: "echo", pids: []int{pid}, job: job{
		url: url + "/echo", keys: []string{"none"}, want: []string{firstDay, "tools/call"},
		body: toolCall("public_holiday", `{`+holidays+`,"invocation_id":"`+freshID+`"}`),
	}}
}

const toolboxPackage = "@toolbox-sdk/server-linux-x64@1.12.0"

// startToolbox runs Google's MCP Toolbox, with its log of each request off.
func startToolbox(t testing.TB, config string) (url string, pid int) {
	cache, err := os.UserCacheDir()
	must.Succeed(t, err)
	home := filepath.Join(cache, "caphost-test", toolboxPackage)
	program := filepath.Join(home, "node_modules/@toolbox-sdk/server-linux-x64/bin/toolbox")
	if _, err := os.Stat(program); err != nil {
		if out, err := exec.Command(testenv.Program(t, "npm"), "install", "--prefix", home, "--no-audit", "--no-fund", toolboxPackage).CombinedOutput(); err != nil {
			t.Fatalf("installing Toolbox: %v\n%s", err, out)
		}
	}
	file, address := filepath.Join(t.TempDir(), "tools.yaml"), harness.FreeAddress(t).String()
	must.Succeed(t, os.WriteFile(file, []byte(config), 0o600))
	return "http://" + address + "/mcp", run(t, address, program,
		"--config", file, "--port", address[len("127.0.0.1:"):], "--log-level", "ERROR", "--disable-version-check", "--disable-reload")
}

// toolboxA selects from SQLite the days that h gives for the year.
func toolboxA(t testing.TB, h *harness.Host) *server {
	var year holiday.Calendar
	answer := h.Client().Expect("", harness.HTTP, "public_holiday", `{"region":"CN","start_date":"2026-01-01","end_date":"2026-12-31"}`)
	must.Succeed(t, json.Unmarshal(answer.Result, &year))
	file := filepath.Join(t.TempDir(), "holidays.db")
	db, err := sql.Open("sqlite", file)
	must.Succeed(t, err)
	_, err = db.Exec(`CREATE TABLE days (region, date, name, name_en, kind, is_off_day, statutory, PRIMARY KEY (region, date)) WITHOUT ROWID`)
	must.Succeed(t, err)
	for _, d := range year.Days {
		_, err = db.Exec(`INSERT INTO days VALUES ('CN', ?, ?, ?, ?, ?, ?)`, d.Date, d.Name, d.NameEn, d.Kind, d.IsOffDay, d.Statutory)
		must.Succeed(t, err)
	}
	must.Succeed(t, db.Close())
	url, pid := startToolbox(t, fmt.Sprintf(`
kind: source
name: days
type: sqlite
database: %q
---
kind: tool
name: public_holiday
type: sqlite-sql
source: days
description: Lists holidays.
statement: SELECT date, name, name_en, kind, is_off_day, statutory FROM days WHERE region = ? AND date BETWEEN ? AND ?
parameters:
  - {name: region, type: string, description: The region.}
  - {name: start_date, type: string, description: The first day.}
  - {name: end_date, type: string, description: The last day.}
`, file))
	return &server{name: "Toolbox", pids: []int{pid}, job: job{
		url: url, keys: []string{"none"}, body: toolCall("public_holiday", `{`+holidays+`}`), want: []string{firstDay, lastDay},
	}}
}

func toolboxB(t testing.TB, upstream string) *server {
	url, pid := startToolbox(t, fmt.Sprintf(`
kind: source
name: catalogue
type: http
baseUrl: %q
allowPrivateNetworks: true
---
kind: tool
name: fetch
type: http
source: catalogue
method: GET
path: /items
description: Searches the catalogue.
queryParams:
  - {name: search, type: string, description: Words to look for.}
`, upstream))
	return &server{name: "Toolbox", pids: []int{pid}, job: job{
		url: url, keys: []string{"none"}, body: toolCall("fetch", `{`+search+`}`), want: []string{firstItem, lastItem},
	}}
}
