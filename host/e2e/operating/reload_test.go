//go:build linux

package operating

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/docsite"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// census is what a host holds.
type census struct{ processes, descriptors, storeFiles, goroutines, sockets, temporary int }

func count(h *harness.Host, tempDir string) (c census) {
	c.processes = len(children(h.PID()))
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", h.PID()))
	for _, link := range links {
		if target, err := os.Readlink(link); strings.HasPrefix(target, h.DataDir) {
			c.storeFiles++
		} else if err == nil {
			c.descriptors++
		}
	}
	_ = filepath.WalkDir(h.DataDir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSocket {
			c.sockets++
		}
		return nil
	})
	left, _ := os.ReadDir(tempDir) // Plugins' sockets are made here.
	c.temporary, c.goroutines = len(left), h.Status().Goroutines
	return c
}

func TestFiftyReloadsAndAnUpgradeDropNothingAndLeakNothing(t *testing.T) {
	t.Parallel()
	// Each version restarts one provider, and moves a tenant from a provider
	// that is removed or disabled to one that starts.
	version := func(n int) string {
		mover := []string{"left", "right", "middle"}[n%3]
		hcl := labelled("changing", strconv.Itoa(n)) + harness.Fixture("steady") + harness.Fixture(mover) +
			labelled("scarce", strconv.Itoa(n/25), `rate_limit = "1/h"`) + `plugin "upgraded" { command = ["./upgraded"] }` + harness.Everyone
		if mover != "left" {
			hcl += harness.Fixture("left", "enabled = false")
		}
		return hcl + fmt.Sprintf(`
			tenant "mover" { allow = ["echo/%s"] }
			tenant "metered" {
				allow = ["*"]
				quota = "1/month"
			}
			tenant "paced" {
				allow      = ["*"]
				rate_limit = "1/h"
			}`, mover)
	}
	tempDir, err := os.MkdirTemp("", "reloads") // short enough for sockets
	must.Succeed(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(tempDir) })
	h := harness.New(t, version(0), "TMPDIR="+tempDir)
	fixture, program := harness.Build(t, "host/internal/harness/fixture"), filepath.Join(h.Dir, "upgraded")
	copyProgram(t, fixture, program)
	h.Start()
	c, mover, metered, paced := h.Client(), h.NewClient("mover"), h.NewClient("metered"), h.NewClient("paced")
	spend := func(quota, rate, scarce call.Code) {
		t.Helper()
		metered.Expect(quota, harness.HTTP, "echo", to("steady"), "Connection", "close")
		paced.Expect(rate, harness.HTTP, "echo", to("steady"), "Connection", "close")
		c.Expect(scarce, harness.HTTP, "echo", to("scarce"), "Connection", "close")
	}
	spend("", "", "")
	h.Settle()
	before, steady, old := count(h, tempDir), h.AwaitProvider("steady", nil), h.AwaitProvider("upgraded", nil)

	l := newLoad(t)
	l.add(mover, `{}`, 2*time.Millisecond)
	l.add(c, to("steady"), 20*time.Millisecond)
	for _, name := range []string{"changing", "upgraded"} {
		l.add(c, `{"provider":"`+name+`","do":"sleep","millis":30}`, 0)
	}
	for n := 1; n <= 50; n++ {
		if n == 25 { // Another file, though of the same size and time.
			copyProgram(t, fixture, program+".new")
			must.Succeed(t, os.Rename(program+".new", program))
		}
		if s := h.Reconfigure(version(n)); s.Problem != "" {
			t.Fatal(s.Problem)
		}
		l.more(2)
	}
	calls := l.stop()
	spend(call.QuotaExceeded, call.RateLimited, call.ProviderBusy)
	if now := h.AwaitProvider("steady", nil); now.PID != steady.PID {
		t.Errorf("an unchanged plugin was restarted: %+v", now)
	}
	if now := h.AwaitProvider("upgraded", nil); now.PID == old.PID || now.Restarts != 0 {
		t.Errorf("the plugin was not upgraded: %+v", now)
	}

	h.Settle()
	testenv.Eventually(t, func() error {
		after := count(h, tempDir)
		// The store opens up to four readers as it needs them, of two files each.
		if after.processes != before.processes || after.sockets != before.sockets || after.temporary != 0 ||
			after.descriptors > before.descriptors || after.goroutines > before.goroutines || after.storeFiles > before.storeFiles+8 {
			return fmt.Errorf("the host had %+v, and has %+v", before, after)
		}
		t.Logf("%d calls; before %+v, after %+v", calls, before, after)
		return nil
	})
	if got := label(c, "changing"); got != "50" {
		t.Errorf("version %s is serving", got)
	}
	h.Settle()
	var total usage.Row
	for _, row := range must.Decode[[]usage.Row](t, h.Run("usage", "--json")) {
		total.Add(row.Totals)
	}
	if want := calls + 4; total.Calls != want || total.Succeeded != want {
		t.Errorf("usage is %+v after %d calls", total.Totals, want)
	}
}

func TestAReplacedProcessFinishesItsCalls(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, labelled("one", "old")+harness.Fixture("two")+harness.Everyone)
	c, pids := h.Client(), children(h.PID())
	one, two := hold(c, "one"), hold(c, "two")
	h.Reconfigure(labelled("one", "new") + harness.Everyone)
	if got := label(c, "one"); got != "new" {
		t.Errorf("the %s process got a new call", got)
	}
	c.Expect(call.InvalidArgument, harness.HTTP, "echo", to("two"))
	h.Release("one", "held")
	h.Release("two", "held")
	contains(t, (<-one).String(), `"label":"old"`)
	contains(t, (<-two).String(), `"status":"succeeded"`)
	until(t, "the old processes end", func() bool { return !slices.ContainsFunc(pids, alive) })
}

// noAnswer keeps a call that was cut off from passing for a success, which has no code.
const noAnswer call.Code = "no answer"

// hold returns once the provider has a call that lasts until "held" is released.
func hold(c harness.Client, provider string) <-chan harness.Answer {
	answer, before := make(chan harness.Answer, 1), len(c.Host.Journal(provider))
	go func() {
		a, err := c.Try(harness.HTTP, "echo", `{"provider":"`+provider+`","do":"hold","text":"held"}`)
		if err != nil {
			a.Code, a.Body = noAnswer, []byte(err.Error())
		}
		answer <- a
	}()
	until(c.Host.T, "the provider has the call", func() bool { return len(c.Host.Journal(provider)) > before })
	return answer
}

func TestTheFileIsFollowedHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	text := func(label string) string { return "# A comment.\n" + labelled("one", label) + harness.Everyone }
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	h := harness.Start(t, windows(text("start")))
	c, file := h.Client(), filepath.Join(h.Dir, "plugins.hcl")
	link := func(target, name string) {
		must.Succeed(t, os.Symlink(target, filepath.Join(h.Dir, "link")))
		must.Succeed(t, os.Rename(filepath.Join(h.Dir, "link"), filepath.Join(h.Dir, name)))
	}
	serves := func(want string) {
		t.Helper()
		until(t, want+" is serving", func() bool { return label(c, "one") == want })
	}
	serves("start")
	must.Succeed(t, os.WriteFile(file, []byte(text("in place")), 0o644))
	serves("in place")
	h.Write("plugins.hcl", windows(text("renamed")))
	serves("renamed")
	h.Write("v1/plugins.hcl", text("linked"))
	link("v1", "current")
	link("current/plugins.hcl", "plugins.hcl")
	serves("linked")
	h.Write("v2/plugins.hcl", text("swapped"))
	link("v2", "current")
	serves("swapped")
}

func TestABadFileChangesNothingAndSaysWhy(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, labelled("one", "good")+harness.Everyone)
	c, pid := h.Client(), h.AwaitProvider("one", nil).PID
	unchanged := func(problem string, want ...string) {
		t.Helper()
		contains(t, problem, want...)
		contains(t, h.Run("status"), want...)
		if got := label(c, "one"); got != "good" || h.AwaitProvider("one", nil).PID != pid {
			t.Errorf("after %q, the process labelled %q serves", problem, got)
		}
		until(t, "no other process is left", func() bool { return len(children(h.PID())) == 1 })
	}
	next := labelled("one", "next")
	unchanged(h.Reconfigure(next+"tenant {").Problem, "plugins.hcl:6")
	unchanged(h.Reconfigure(next+`server { call_timout = "1s" }`).Problem, "plugins.hcl:6", `did you mean "call_timeout"`)
	unchanged(h.Reconfigure(next+harness.Fixture("two", `settings { per_second = "many" }`)).Problem, "plugins.hcl:9", "per_second")
	unchanged(h.Reconfigure(harness.Fixture("one", `sandbox { read = ["."] }`)).Problem, "would expose the configuration file")
	unchanged(h.Reconfigure(harness.Fixture("one", `sandbox { read = ["data/plugins"] }`)).Problem, "would expose the data folder")
	unchanged(h.Reconfigure("\n").Problem, "missing or blank")
	// The built-in copy, which allows everything, must not take its place.
	must.Succeed(t, os.Remove(filepath.Join(h.Dir, "plugins.hcl")))
	unchanged(h.Reload().Problem, "missing or blank")
	contains(t, h.Log(), "nothing has changed", "call_timout")

	if s := h.Reconfigure(next + harness.Everyone); s.Problem != "" || label(c, "one") != "next" {
		t.Errorf("a good file was not taken: %+v", s)
	}
}

func TestTenantsLimitsAndDocsChangeLive(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain+`tenant "leaving" { allow = ["*"] }`)
	c, leaving, pid := h.Client(), h.NewClient("leaving"), h.AwaitProvider("one", nil).PID
	docs := func() int {
		r, err := harness.Client{Host: h}.Do("POST", docsite.Path, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		must.Succeed(t, err)
		return r.Status
	}
	leaving.Expect("", harness.HTTP, "echo", `{}`)
	off := docs()

	s := h.Reconfigure(harness.Fixture("one", "units = 7", `rate_limit = "1/h"`) + harness.Everyone + `
		tenant "new" {}
		docs {}
		usage { timezone = "Asia/Shanghai" }`)
	leaving.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
	h.NewClient("new").Expect(call.NotFound, harness.HTTP, "echo", `{}`)
	if units := c.Expect("", harness.HTTP, "echo", `{}`).Execution.Usage.Units; units != 7 {
		t.Errorf("a call cost %d units", units)
	}
	c.Expect(call.ProviderBusy, harness.HTTP, "echo", `{}`)
	if on := docs(); off != 403 || on != 200 {
		t.Errorf("the docs endpoint answered %d, and then %d", off, on)
	}
	if h.AwaitProvider("one", nil).PID != pid {
		t.Error("a change of limits restarted the plugin")
	}
	if !slices.Equal(s.NeedsRestart, []string{"usage.timezone"}) {
		t.Errorf("said to need a restart: %v", s.NeedsRestart)
	}
	contains(t, h.Run("status"), "need a restart: usage.timezone")
	contains(t, h.Log(), "need a restart")
}

func TestASlowRequestReadsOneConfiguration(t *testing.T) {
	t.Parallel()
	only := func(name string) string {
		return harness.Fixture(name) + `tenant "default" { allow = ["echo/` + name + `"] }`
	}
	h := harness.Start(t, only("old"))
	conn, err := net.Dial("tcp", strings.TrimPrefix(h.URL(), "http://"))
	must.Succeed(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/capabilities/echo HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n"+
		"Content-Length: 2\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n", h.Client().Key)
	_, err = conn.Read(make([]byte, 100)) // The host has checked the key, and asks for the body.
	must.Succeed(t, err)
	h.Reconfigure(only("new"))
	fmt.Fprint(conn, "{}")
	answer, err := io.ReadAll(conn)
	must.Succeed(t, err)
	contains(t, string(answer), "200 OK", `"provider":"new"`)
}

func TestAnUpgradeThatCannotStartLeavesTheOldProcessServing(t *testing.T) {
	t.Parallel()
	h := harness.New(t, `plugin "one" { command = ["./one"] }`+harness.Everyone)
	fixture, program := harness.Build(t, "host/internal/harness/fixture"), filepath.Join(h.Dir, "one")
	copyProgram(t, fixture, program)
	h.Start()
	old := h.AwaitProvider("one", nil)

	must.Succeed(t, os.Chmod(h.Write("one", "#!/bin/sh\necho no database >&2\nexit 7\n"), 0o755))
	h.Reload()
	h.AwaitProvider("one", func(p status.Provider) bool {
		return p.PID == old.PID && p.Available && strings.Contains(p.Problem, "no database")
	})
	h.Client().Expect("", harness.HTTP, "echo", `{}`)

	copyProgram(t, fixture, program+".new")
	must.Succeed(t, os.Rename(program+".new", program))
	h.AwaitProvider("one", func(p status.Provider) bool { return p.PID != old.PID && p.Available && p.Problem == "" })
}

func TestAPinnedProgramIsUpgradedByItsChecksum(t *testing.T) {
	t.Parallel()
	sum, err := hosting.Checksum(harness.Build(t, "host/internal/harness/fixture"))
	must.Succeed(t, err)
	pinned := func(sum string) string { return harness.Fixture("one", `sha256 = "`+sum+`"`) + harness.Everyone }
	h := harness.Start(t, pinned(strings.Repeat("0", 64)))
	contains(t, h.Run("status"), "has the checksum "+sum)
	h.Reconfigure(pinned(sum))
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
}
