package hosting_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestConfigure(t *testing.T) {
	p := launch(t)
	for settings, want := range map[string]string{
		`{"size":10,"colour":1}`: `"size" must be at most 9; "colour" is not a known field`,
		`{"size":7}`:             `"size" must not be 7`,
	} {
		_, err := p.Configure(t.Context(), hosting.Setup{Name: "a", StateDir: t.TempDir()}, []byte(settings))
		if wrong, ok := errors.AsType[*hosting.SettingsError](err); !ok || wrong.Faults.String() != want {
			t.Errorf("%s gave %v, want %s", settings, err, want)
		}
	}
	want := hosting.Limits{Timeout: 1100 * time.Millisecond, RateCalls: 3, RatePer: time.Second, Concurrency: 2, CacheTTL: time.Second, Free: true}
	if got, err := p.Configure(t.Context(), hosting.Setup{Name: "a", StateDir: t.TempDir()}, nil); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestWhatAPluginWritesReachesTheLog(t *testing.T) {
	p := launch(t)
	for order, want := range map[string]string{
		"log slow":                `WARN slow request_id="req_1" n="1"`,
		"print hello":             "INFO hello again",
		`stderr {"@timestamp":1}`: `INFO {"@timestamp":1}`, // go-plugin's own parser panics on this.
		`stderr {"msg":"a\nb"}`:   "INFO a b",
	} {
		p.do(t, order)
		p.logged(t, want)
	}
	p.do(t, "print out")
	testenv.Eventually(t, func() error {
		if n := strings.Count(fmt.Sprint(p.logged(t, "INFO out")), "INFO out"); n != 2 {
			return fmt.Errorf("%d of two streams arrived", n)
		}
		return nil
	})
}

func TestWhatIsPrintedJustBeforeAnExitIsKept(t *testing.T) {
	p := launch(t)
	_, _ = do(t.Context(), p.Process, "quit")
	<-p.Exited()
	if !slices.Contains(p.lines, "INFO out") || !slices.Contains(p.lines, "INFO err") {
		t.Errorf("the log has %q", p.lines)
	}
}

func TestALogFloodIsCut(t *testing.T) {
	p := launch(t)
	p.do(t, "flood")
	time.Sleep(20 * time.Millisecond) // The limit then lets another line through.
	p.do(t, "log after")
	lines := p.logged(t, "WARN dropped")
	if len(lines) > 15_000 || len(lines[0]) > 9000 {
		t.Errorf("%d lines arrived, the first with %d bytes", len(lines), len(lines[0]))
	}
}

func TestARevealedSecretReachesNoLogOrError(t *testing.T) {
	p := launch(t)
	settings := `{"keys":["sesame","sesame-tail","a \"sesame\"&more","-----BEGIN\nsesame2 body\n-----END\n"]}`
	if _, err := p.Configure(t.Context(), hosting.Setup{Name: "a", StateDir: t.TempDir()}, []byte(settings)); err != nil {
		t.Fatal(err)
	}
	_, err := do(t.Context(), p.Process, "leak")
	failure, _ := errors.AsType[*hosting.Failure](err)
	all := fmt.Sprint(failure.Message, failure.Cause, p.logged(t, "INFO done"))
	for _, part := range []string{"sesame", "tail", "more", "body"} {
		if strings.Contains(all, part) || !strings.Contains(all, "[secret]") {
			t.Fatalf("%q got out: %s", part, all)
		}
	}
}

func TestMessagesMayBeLargerThanGRPCAllowsByDefault(t *testing.T) {
	order := strings.Repeat("a", 5<<20)
	if got := launch(t).do(t, order); got != order {
		t.Errorf("%d bytes came back", len(got))
	}
}

func TestACrashLeavesTheOutcomeUnknown(t *testing.T) {
	p := launch(t)
	_, err := do(t.Context(), p.Process, "crash")
	if _, definite := errors.AsType[*hosting.Failure](err); err == nil || definite {
		t.Errorf("got %#v, want an error that is no Failure", err)
	}
	<-p.Exited()
	if reason := p.ExitReason(); !strings.Contains(reason, "panic: in a goroutine") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestSiblingCallsAreBounded(t *testing.T) {
	p := launch(t)
	p.do(t, "siblings 256")
	_, err := do(t.Context(), p.Process, "siblings 257")
	if f, ok := errors.AsType[*hosting.Failure](err); !ok || !strings.Contains(f.Cause, "over 256 sibling calls") {
		t.Errorf("got %v", err)
	}
}
