package calls

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/sqlite"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestAPluginKilledInMidCallLeavesAnUnknownAndComesBack(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, `plugin "holiday-cn" {}`+harness.Fixture("one")+harness.Everyone)
	c := h.Client()
	const arguments = `{"invocation_id":"cut","do":"hold","text":"x"}`
	answer := begin(c, harness.MCP202607, arguments)
	awaitRuns(h, "one", 1)
	// While its journal cannot be opened it cannot start, so the gap is sure to be seen.
	journal := h.StateFile("one", "journal")
	must.Succeed(t, os.Rename(journal, journal+".aside"))
	must.Succeed(t, os.Mkdir(journal, 0o700))
	plugin, err := os.FindProcess(h.AwaitProvider("one", nil).PID)
	must.Succeed(t, err)
	must.Succeed(t, plugin.Kill())
	if a := <-answer; a.Code != call.OutcomeUnknown || a.Execution.Status != call.Unknown {
		t.Fatalf("the call: %s", a)
	}
	awaitTools := func(n int) {
		testenv.Eventually(t, func() error {
			if tools := listTools(c); len(tools) != n {
				return fmt.Errorf("%d tools are listed, want %d", len(tools), n)
			}
			return nil
		})
	}
	awaitTools(2)
	c.Expect(call.OutcomeUnknown, harness.HTTP, "echo", arguments)
	c.Expect(call.ProviderUnavailable, harness.MCP202511, "echo", `{"invocation_id":"next"}`)
	c.Expect("", harness.HTTP, "public_holiday", "{"+goldenWeek+"}")

	must.Succeed(t, os.Remove(journal))
	must.Succeed(t, os.Rename(journal+".aside", journal))
	awaitTools(3)
	c.Expect(call.OutcomeUnknown, harness.HTTP, "echo", arguments)
	c.Expect("", harness.HTTP, "echo", `{"invocation_id":"next"}`)
	if b := c.Books(); len(b.Executions) != 3 {
		t.Errorf("the ledger has %+v", b.Executions)
	}
}

func TestASlowClientIsToldSoAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Everyone)
	c := h.Client()
	send := func(text string) *net.TCPConn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(h.URL(), "http://"))
		must.Succeed(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, text)
		must.Succeed(t, err)
		return conn.(*net.TCPConn)
	}
	half := func(path string) string {
		return "POST " + path + " HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer " + c.Key + "\r\nContent-Length: 99\r\n\r\n{}"
	}
	silent, cut := send("POST /v1/mcp HTTP/1.1\r\n"), send(half("/v1/capabilities/echo"))
	must.Succeed(t, cut.CloseWrite())
	expected := map[*net.TCPConn]string{cut: "cut short", send(half("/v1/capabilities/echo")): "did not arrive", send(half("/v1/mcp")): "did not arrive"}
	c.Expect("", harness.HTTP, "echo", "{}")
	for conn, says := range expected {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must.Succeed(t, err)
		body, _ := io.ReadAll(response.Body)
		must.Succeed(t, response.Body.Close())
		if e := must.Decode[call.Error](t, body); response.StatusCode != http.StatusBadRequest || !strings.Contains(e.Message, says) {
			t.Errorf("want %q, got %d %s", says, response.StatusCode, body)
		}
	}
	_, _ = io.ReadAll(silent) // It returns when the host hangs up.
	if b := c.Books(); len(b.Executions) != 1 || len(b.Calls) != 1+len(expected) {
		t.Errorf("the records are %+v", b)
	}
}

func TestAStalledLedgerShedsWhatTheHostCannotCarry(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Everyone)
	c := h.Client()
	c.Expect("", harness.HTTP, "echo", "{}")
	db, err := sql.Open("sqlite", "file:"+filepath.Join(h.DataDir, sqlite.FileName)+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	must.Succeed(t, err)
	defer func() { _ = db.Close() }()
	stall, err := db.Begin()
	must.Succeed(t, err)

	const callers, waiting = 1900, 1850
	answers := make(chan harness.Answer, callers)
	for i := range callers {
		if i == waiting {
			h.Await(func(s status.Host) bool {
				return slices.ContainsFunc(s.Budget, func(p shares.State) bool { return p.Name == "writes" && p.Waiting > 1024 })
			})
		}
		go func() { answers <- <-begin(c, harness.Transports[i%2], "{}") }()
	}
	first := <-answers
	must.Succeed(t, stall.Rollback())
	if first.Code != call.Overloaded || first.Header.Get("Retry-After") != "1" {
		t.Errorf("the first answer is %s", first)
	}
	codes := map[call.Code]int64{first.Code: 1}
	for range callers - 1 {
		codes[(<-answers).Code]++
	}
	h.Await(func(s status.Host) bool { return s.InFlight == 0 })
	h.Stop()
	h.Start()
	var shed, entries int64
	for _, entry := range c.Books().Calls {
		if entry.Outcome == string(call.Overloaded) {
			shed, entries = shed+entry.Count, entries+1
		}
	}
	if runs := int64(len(h.Journal("one"))); runs != codes[""]+1 || shed != codes[call.Overloaded] {
		t.Errorf("the answers were %v, with %d runs and %d shed calls in %d entries", codes, runs, shed, entries)
	}
}
