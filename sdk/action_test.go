package sdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
	"github.com/caphost/caphost/sdk/sdktest"
)

const servingVar = "SDK_TEST_SERVING"

// launch is sdktest.Start for a test that takes the host's part in a call. Use it once in a test.
func launch(t *testing.T, parts ...sdk.Part) (*hosting.Process, error) {
	t.Helper()
	if os.Getenv(servingVar) != "" {
		sdk.Serve(sdk.New("subject", parts...))
	}
	run := "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	p, err := hosting.Launch(t.Context(), hosting.Spec{Command: []string{os.Args[0], run}, Env: []string{servingVar + "=1", "GORACE=atexit_sleep_ms=0"}})
	if err == nil {
		t.Cleanup(p.Stop)
	}
	return p, err
}

func mustLaunch(t *testing.T, parts ...sdk.Part) *hosting.Process {
	t.Helper()
	p, err := launch(t, parts...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func act(capability, arguments string, siblings ...*protocol.Sibling) *protocol.CallRequest {
	return &protocol.CallRequest{
		Capability: capability, Arguments: []byte(arguments), TimeoutMs: 60_000, ExecutionId: "exe_1", Action: true, Siblings: siblings,
	}
}

func nothing(context.Context, none) (none, error) { return none{}, nil }

func TestAPolicyReachesTheHostForItsOwnCapability(t *testing.T) {
	d := mustLaunch(t,
		sdk.Action("full", "", nothing).With(sdk.Policy{
			Timeout: 24 * time.Hour, Units: 7, Metered: true, Approval: true, Idempotent: true, Additive: true, RepeatWindow: time.Hour,
		}),
		sdk.Capability("plain", "", nothing),
		sdk.Action("zero", "", nothing).With(sdk.Policy{}),
		sdk.Capability("negative", "", nothing).With(sdk.Policy{CacheTTL: -1, Units: -1}),
		sdk.Capability("brief", "", nothing).With(sdk.Policy{CacheTTL: time.Millisecond}),
		sdk.Capability("lasting", "", nothing).With(sdk.Policy{CacheTTL: math.MaxInt64}),
	).Description()
	for name, want := range map[string]hosting.Policy{
		"full": {
			Timeout: new(24 * time.Hour), Units: new(int64(7)), RepeatWindow: new(time.Hour),
			Metered: true, Approval: true, Idempotent: true, Additive: true,
		},
		"plain": {}, "zero": {},
		"negative": {CacheTTL: new(time.Duration(0)), Units: new(int64(0))},
		"brief":    {CacheTTL: new(time.Second)},
		"lasting":  {CacheTTL: new(math.MaxUint32 * time.Second)},
	} {
		if got := d.Capability(name); !reflect.DeepEqual(got.Policy, want) || got.Action != (name == "full" || name == "zero") {
			text, _ := json.Marshal(got)
			t.Errorf("got %s", text)
		}
	}
}

func TestAMistakeInAPolicyStopsThePlugin(t *testing.T) {
	query, action := sdk.Capability("q", "", nothing), sdk.Action("a", "", nothing)
	for want, part := range map[string]sdk.Part{
		"over 24 hours":          action.With(sdk.Policy{Timeout: 25 * time.Hour}),
		"must not be negative":   action.With(sdk.Policy{RepeatWindow: -1}),
		"units are over":         query.With(sdk.Policy{Units: math.MaxInt64}),
		"so give it units":       query.With(sdk.Policy{Metered: true}),
		"never cached":           action.With(sdk.Policy{CacheTTL: time.Minute}),
		"only an action is":      query.With(sdk.Policy{Idempotent: true}),
		"or has a repeat window": query.With(sdk.Policy{RepeatWindow: time.Minute}),
		"or an Action takes":     sdk.Health(nil).With(sdk.Policy{Approval: true}),
		"has a Policy twice":     action.With(sdk.Policy{Approval: true}).With(sdk.Policy{Units: 2}),
		"it is described twice":  sdk.Action("sound", "", nothing),
	} {
		t.Run(want, func(t *testing.T) {
			if _, err := launch(t, sdk.Capability("sound", "", nothing), part); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestACapabilitysOwnTimeoutIsItsDeadline(t *testing.T) {
	remaining := func(ctx context.Context, _ none) (text, error) {
		deadline, _ := ctx.Deadline()
		return text{time.Until(deadline).Round(time.Hour).String()}, nil
	}
	var got text
	p := sdktest.Start(t, sdk.New("long", sdk.Capability("long", "", remaining).With(sdk.Policy{Timeout: 5 * time.Hour})))
	if err := p.Call("long", nil, &got); err != nil || got.Text != "5h0m0s" {
		t.Errorf("got %q, %v", got.Text, err)
	}
}

func TestChargesAddUp(t *testing.T) {
	type charges struct{ Units []int64 }
	p := mustLaunch(t, sdk.Action("charge", "", func(ctx context.Context, in charges) (none, error) {
		for _, units := range in.Units {
			sdk.Charge(ctx, units)
		}
		return none{}, nil
	}))
	const most = "9223372036854775807"
	for list, want := range map[string]*int64{
		"": nil, "0": new(int64(0)), "2,3": new(int64(5)), "2,-9": new(int64(2)),
		most + "," + most + ",3": new(int64(hosting.MaxUnits)),
	} {
		reply, err := p.Call(t.Context(), act("charge", `{"Units":[`+list+`]}`), hosting.Hooks{})
		if err != nil || !reflect.DeepEqual(reply.Units, want) {
			got, _ := json.Marshal(reply.Units)
			t.Errorf("%q gave %s, %v", list, got, err)
		}
	}
}

func TestTheLatestProgressArrivesAndACancelledActionStillAnswers(t *testing.T) {
	const steps = 100_000
	p := mustLaunch(t, sdk.Action("work", "", func(ctx context.Context, in text) (text, error) {
		for i := range steps {
			sdk.Progress(ctx, float64(i+1), steps, "step\n")
		}
		<-ctx.Done()
		switch in.Text {
		case "undone":
			return in, &sdk.Error{NotRun: true}
		case "unknown":
			return in, ctx.Err()
		}
		return in, nil
	}))
	// With a sibling, a call travels on another kind of stream.
	for _, siblings := range [][]*protocol.Sibling{nil, {{Capability: "other", Provider: "other"}}} {
		for _, ending := range []string{"done", "undone", "unknown"} {
			wanted, cancel := context.WithCancel(t.Context())
			reports := 0
			reply, err := p.Call(t.Context(), act("work", `{"text":"`+ending+`"}`, siblings...), hosting.Hooks{Wanted: wanted, Progress: func(p hosting.Progress) {
				if reports++; p == (hosting.Progress{Done: steps, Total: steps, Message: "step "}) {
					cancel()
				}
			}})
			cancel()
			f, failed := errors.AsType[*hosting.Failure](err)
			if ending == "done" && string(reply.Result) != `{"text":"done"}` || ending != "done" && (!failed || f.Code != "provider_failed" || f.NotRun != (ending == "undone")) {
				t.Errorf("%s gave %s, %#v", ending, reply.Result, err)
			}
			if reports == 0 || reports > steps/100 {
				t.Errorf("%s sent %d reports", ending, reports)
			}
		}
	}
}

func TestAnActionTellsAClearedArgumentFromAnAbsentOne(t *testing.T) {
	type change struct {
		Note *string `json:"note"`
		Tier string  `json:"tier" default:"basic"`
	}
	show := func(ctx context.Context, in change) (text, error) {
		seen, err := json.Marshal(in)
		return text{fmt.Sprintf("%s %t %t", seen, sdk.Cleared(ctx, "note"), sdk.Cleared(ctx, "tier"))}, err
	}
	p := sdktest.Start(t, sdk.New("clearing", sdk.Action("change", "", show)))
	for in, want := range map[string]string{
		`{}`:                          `{"note":null,"tier":"basic"} false false`,
		`{"note":null}`:               `{"note":null,"tier":"basic"} true false`,
		`{"note":"null","tier":null}`: `{"note":"null","tier":"basic"} false true`,
		`{"note":"","tier":""}`:       `{"note":"","tier":""} false false`,
	} {
		var got text
		if err := p.Call("change", json.RawMessage(in), &got); err != nil || got.Text != want {
			t.Errorf("%s gave %s, %v", in, got.Text, err)
		}
	}
}

// explosive panics when it is encoded.
type explosive struct{}

func (explosive) MarshalJSON() ([]byte, error) { panic("boom") }

func TestARejectionsDetailIsBoundedJSONWithNoSecret(t *testing.T) {
	const secret = `open&"sesame"/1`
	type settings struct {
		Key sdk.Secret `json:"key"`
	}
	cases := map[string]struct {
		detail any
		want   string // its beginning
	}{
		"value":    {map[string]any{"order": 7, "key": secret}, `{"key":"[secret]","order":7}`},
		"bytes":    {[]byte(`{"key": "\u006fpen&\"sesame\"/1"}`), `{"key":"[secret]"}`},
		"not JSON": {json.RawMessage("no " + secret + "\xff"), `"no [secret]`},
		"cut JSON": {[]byte(`["open&\"sesame\"\/1", "and`), `"[\"[secret]\", \"and"`},
		"long":     {[]string{secret, strings.Repeat("天", 4<<10)}, `"[\"[secret]\",\"天天`},
		"giant":    {[]string{secret, strings.Repeat("x", 9<<20)}, `"[\"[secret]\",\"xx`},
		"none":     {nil, ""},
		"no JSON":  {math.NaN(), ""},
		"panics":   {explosive{}, ""},
	}
	p := sdktest.Start(t, sdk.New("rejecting",
		sdk.Settings(func(context.Context, sdk.Setup, settings) (sdk.Limits, error) { return sdk.Limits{}, nil }),
		sdk.Action("reject", "", func(_ context.Context, in text) (none, error) {
			return none{}, sdk.Rejected(cases[in.Text].detail, "it said %s", "no")
		}),
	), sdktest.Settings(map[string]any{"key": secret}))
	for name, c := range cases {
		e := asError(t, p.Call("reject", text{name}, new(none)))
		detail, has := e.Detail.(json.RawMessage)
		if e.Kind != sdk.KindRejected || e.Message != "it said no" || !e.NotRun || e.Partial || has != (c.want != "") {
			t.Errorf("%s gave %#v", name, e)
		}
		if has && (!json.Valid(detail) || len(detail) > 4<<10 || !strings.HasPrefix(string(detail), c.want)) {
			t.Errorf("%s gave %d bytes: %.100s", name, len(detail), detail)
		}
	}
}
