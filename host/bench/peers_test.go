package bench

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // for Toolbox's table

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// install returns the folder of an npm package, which it keeps in the user's cache.
func install(t testing.TB, name, version string) string {
	home := filepath.Join(must.Get(os.UserCacheDir()), "caphost-test", name+"@"+version)
	folder := filepath.Join(home, "node_modules", name)
	if _, err := os.Stat(folder); err != nil {
		npm := exec.Command(testenv.Program(t, "npm"), "install", "--prefix", home, "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts", name+"@"+version)
		if out, err := npm.CombinedOutput(); err != nil {
			t.Fatalf("installing %s: %v\n%s", name, err, out)
		}
	}
	return folder
}

// startToolbox runs Google's MCP Toolbox, with its log of each request off.
func startToolbox(t testing.TB, config string) (url string, pid int) {
	program := filepath.Join(install(t, "@toolbox-sdk/server-linux-x64", "1.12.0"), "bin/toolbox")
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

// onLoopback is loaded before a proxy, since supergateway has no option for its address.
const onLoopback = `data:text/javascript,import {Server} from "node:net"; const {listen} = Server.prototype;
	Server.prototype.listen = function (port, ...rest) { return listen.call(this, port, "127.0.0.1", rest.pop()) }`

// proxies starts each of job C's peers at the settings that are fastest, with
// one session for all connections and with one for each. Stateless is faster in neither.
func proxies(t testing.TB) (servers []*server) {
	node, command := testenv.Program(t, "node"), stdioServer(t)
	for _, sessions := range []int{1, 64} {
		for _, peer := range []struct {
			name, version, main string
			args                []string
		}{
			{"mcp-proxy", "6.11.8", "dist/bin/mcp-proxy.mjs", []string{"--server", "stream", "--no-eventStore", "--no-modern", "--", command}},
			{"supergateway", "4.0.0", "dist/index.js", []string{"--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--stdio", command}},
		} {
			address := harness.FreeAddress(t)
			args := append([]string{"--import", onLoopback, filepath.Join(install(t, peer.name, peer.version), peer.main), "--port", fmt.Sprint(address.Port)}, peer.args...)
			s := &server{name: fmt.Sprintf("%s, sessions: %d", peer.name, sessions), pids: []int{run(t, address.String(), node, args...)}, job: job{
				url: "http://" + address.String() + "/mcp", keys: []string{"none"}, want: []string{sum},
				// Calls that share a session need ids of their own.
				body: strings.Replace(toolCall("add", `{`+terms+`}`), `"id":1`, `"id":"`+freshID+`"`, 1),
			}}
			for range sessions {
				s.job.headers = append(s.job.headers, "Mcp-Session-Id: "+openSession(t, s.job.url))
			}
			servers = append(servers, s)
		}
	}
	return servers
}

func openSession(t testing.TB, url string) (id string) {
	for _, body := range []string{
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
	} {
		request := must.Get(http.NewRequest(http.MethodPost, url, strings.NewReader(body)))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if id != "" {
			request.Header.Set("Mcp-Session-Id", id)
		}
		response, err := http.DefaultClient.Do(request)
		must.Succeed(t, err)
		reply := must.Get(io.ReadAll(response.Body))
		if _ = response.Body.Close(); response.StatusCode/100 != 2 {
			t.Fatalf("%s: %s %s", url, response.Status, reply)
		}
		id = cmp.Or(id, response.Header.Get("Mcp-Session-Id"))
	}
	return id
}
