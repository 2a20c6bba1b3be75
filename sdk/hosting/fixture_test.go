package hosting_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/protocol"
)

// The test binary is also each plugin that the tests need: "fixture NAME ARGS…".
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "fixture" {
		fixture(os.Args[2], os.Args[3:])
		return
	}
	os.Exit(m.Run())
}

func command(args ...string) []string { return append([]string{os.Args[0], "fixture"}, args...) }

type text struct {
	Text string `json:"text"`
}

func fixture(name string, args []string) {
	echo := func(_ context.Context, in text) (text, error) { return in, nil }
	switch name {
	case "puppet":
		sdk.Serve(puppet())
	case "print":
		fmt.Println(args[0])
		time.Sleep(3 * time.Minute)
	case "exit":
		fmt.Fprintln(os.Stderr, "no licence file")
		os.Exit(3)
	case "panic":
		panic("too early")
	case "sleep":
		time.Sleep(3 * time.Minute)
	case "empty":
		sdk.Serve(sdk.New("empty"))
	case "names":
		type in struct {
			Provider string `json:"provider"`
		}
		sdk.Serve(sdk.New("names", sdk.Capability("Bad Name", "", echo), sdk.Capability("twice", "", echo), sdk.Capability("twice", "", echo),
			sdk.Capability("reserved", "", func(context.Context, in) (text, error) { return text{}, nil })))
	case "types":
		type out struct{ Anything any }
		type in struct{ Key sdk.Secret }
		sdk.Serve(sdk.New("types", sdk.Capability("a", "", func(context.Context, text) (out, error) { return out{}, nil }),
			sdk.Capability("b", "", func(context.Context, in) (text, error) { return text{}, nil })))
	case "twice":
		health := sdk.Health(func(context.Context) error { return nil })
		settings := sdk.Settings(func(context.Context, sdk.Setup, text) (sdk.Limits, error) { return sdk.Limits{}, nil })
		sdk.Serve(sdk.New("twice", health, health, settings, settings))
	case "host":
		p, err := hosting.Launch(context.Background(), hosting.Spec{Command: command("puppet"), Unguarded: args[0] == "unguarded"})
		if err != nil {
			panic(err)
		}
		grandchild, _ := do(context.Background(), p, "spawn")
		fmt.Println(p.PID(), grandchild)
		time.Sleep(3 * time.Minute)
	}
}

// puppet does what each call tells it to.
func puppet() sdk.Plugin {
	type settings struct {
		Keys []sdk.Secret `json:"keys,omitempty"`
		Size int          `json:"size,omitempty" max:"9"`
	}
	var keys []sdk.Secret
	stderr := os.Stderr
	return sdk.New("puppet",
		sdk.Settings(func(_ context.Context, _ sdk.Setup, s settings) (sdk.Limits, error) {
			if keys = s.Keys; s.Size == 7 {
				return sdk.Limits{}, sdk.InvalidArgument("size", "must not be 7")
			}
			return sdk.Limits{Timeout: 1100 * time.Millisecond, Rate: sdk.Rate{Calls: 3}, Concurrency: 2, CacheTTL: time.Millisecond, Free: true}, nil
		}),
		sdk.Capability("do", "Obeys.", func(ctx context.Context, in text) (text, error) {
			switch verb, rest, _ := strings.Cut(in.Text, " "); verb {
			case "env":
				return text{os.Getenv(rest)}, nil
			case "stderr":
				_, _ = fmt.Fprintln(stderr, rest)
			case "print":
				fmt.Println(rest)
				fmt.Fprintln(os.Stderr, rest+" again")
			case "log":
				sdk.Logger(ctx).Warn(rest, "n", 1)
			case "flood":
				_, _ = fmt.Fprint(stderr, strings.Repeat("a", 1<<20), strings.Repeat("\nline", 20_000), "\n")
			case "leak":
				var all string
				for _, key := range keys {
					all += fmt.Sprintf("%s|%[1]q|%s|", key.Reveal(), url.QueryEscape(key.Reveal()))
				}
				sdk.Logger(ctx).Info(all, "key", all)
				_, _ = fmt.Fprintln(stderr, all+"\ndone")
				return text{}, &sdk.Error{Message: all}
			case "spawn":
				child := exec.Command(os.Args[0], "fixture", "sleep")
				child.Stderr = stderr
				if err := child.Start(); err != nil {
					return text{}, err
				}
				return text{strconv.Itoa(child.Process.Pid)}, nil
			case "siblings":
				n, _ := strconv.Atoi(rest)
				for range n {
					if _, err := sdk.CallSibling[text](ctx, "do", "other", in); err != nil {
						return text{}, err
					}
				}
			case "repeat":
				count, piece, _ := strings.Cut(rest, " ")
				n, _ := strconv.Atoi(count)
				return text{strings.Repeat(piece, n)}, nil
			case "wait":
				sdk.Progress(ctx, 1, 2, "")
				fmt.Println("waiting", rest)
				<-ctx.Done()
				fmt.Println("stopped", rest)
			case "quit":
				fmt.Println("out")
				fmt.Fprintln(os.Stderr, "err")
				os.Exit(1)
			case "crash":
				go panic("in a goroutine")
				<-ctx.Done()
			}
			return in, nil
		}))
}

// running is a puppet, and what it has written.
type running struct {
	*hosting.Process
	mu    sync.Mutex
	lines []string
}

func launch(t *testing.T, env ...string) *running {
	t.Helper()
	r := new(running)
	var err error
	r.Process, err = hosting.Launch(t.Context(), hosting.Spec{Command: command("puppet"), Env: env, Log: func(line hosting.LogLine) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lines = append(r.lines, line.String())
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Kill)
	return r
}

func do(ctx context.Context, p *hosting.Process, order string) (string, error) {
	request := &protocol.CallRequest{Capability: "do", Arguments: fmt.Appendf(nil, `{"text":%q}`, order), TimeoutMs: 60_000, RequestId: "req_1"}
	if strings.HasPrefix(order, "siblings") {
		request.Siblings = []*protocol.Sibling{{Capability: "do", Provider: "other"}}
	}
	result, err := p.Call(ctx, request, hosting.Hooks{Sibling: func(c *protocol.SiblingCall) *protocol.CallResponse {
		return &protocol.CallResponse{Result: c.GetArguments()}
	}})
	return strings.TrimSuffix(strings.TrimPrefix(string(result.Result), `{"text":"`), `"}`), err
}

func (r *running) do(t *testing.T, order string) string {
	t.Helper()
	result, err := do(t.Context(), r.Process, order)
	if err != nil {
		t.Fatalf("%.40s: %v", order, err)
	}
	return result
}

// logged waits for a line that begins with want, and returns all lines so far.
func (r *running) logged(t *testing.T, want string) (lines []string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if lines = slices.Clone(r.lines); !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, want) }) {
			return fmt.Errorf("no line %q in %.2000q", want, lines[max(0, len(lines)-9):])
		}
		return nil
	})
	return lines
}
