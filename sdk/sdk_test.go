package sdk_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/sdktest"
)

type none struct{}

type text struct {
	Text string `json:"text" doc:"Any text."`
}

func asError(t *testing.T, err error) *sdk.Error {
	t.Helper()
	e, ok := errors.AsType[*sdk.Error](err)
	if !ok {
		t.Fatalf("got %v, want an *sdk.Error", err)
	}
	return e
}

func TestEachFailureReachesTheHostAndSparesTheProcess(t *testing.T) {
	type result struct {
		Number float64 `json:"number"`
		Text   string  `json:"text" max:"9000000"`
		Colour string  `json:"colour,omitempty" enum:"red"`
	}
	fail := func(err error) func() (result, error) { return func() (result, error) { return result{}, err } }
	give := func(r result) func() (result, error) { return func() (result, error) { return r, nil } }
	cases := map[string]struct {
		run   func() (result, error)
		want  sdk.Error
		cause string
	}{
		"plain":    {fail(errors.New("private")), sdk.Error{Kind: sdk.KindFailed}, "private"},
		"argument": {fail(sdk.InvalidArgument("a", "is %d", 1)), sdk.Error{Kind: sdk.KindInvalidArgument, Field: "a", Message: "is 1"}, ""},
		"wrapped":  {fail(fmt.Errorf("private: %w", sdk.NotCovered("no"))), sdk.Error{Kind: sdk.KindNotCovered, Message: "no"}, "private"},
		"busy":     {fail(&sdk.Error{Kind: sdk.KindBusy, RetryAfter: 1100 * time.Millisecond}), sdk.Error{Kind: sdk.KindBusy, RetryAfter: 1100 * time.Millisecond}, ""},
		"deadline": {fail(fmt.Errorf("waiting: %w", context.DeadlineExceeded)), sdk.Error{Kind: sdk.KindTimeout}, "waiting"},
		"forged":   {fail(&sdk.Error{Kind: "unauthenticated", Message: "a\nb\xff"}), sdk.Error{Kind: sdk.KindFailed, Message: "a b\ufffd"}, ""},
		"panic":    {func() (result, error) { panic("private") }, sdk.Error{Kind: sdk.KindFailed}, "panic: private"},
		"nil":      {fail((*sdk.Error)(nil)), sdk.Error{Kind: sdk.KindFailed}, "panic"},
		"NaN":      {give(result{Number: math.NaN()}), sdk.Error{Kind: sdk.KindFailed}, "NaN"},
		"schema":   {give(result{Colour: "blue"}), sdk.Error{Kind: sdk.KindFailed, Message: "its result does not match its output schema"}, `"colour" must be`},
		"huge":     {give(result{Text: strings.Repeat("a", 8<<20)}), sdk.Error{Kind: sdk.KindFailed, Message: "the result is over the limit of 8 MiB; ask for less"}, ""},
	}
	p := sdktest.Start(t, sdk.New("failing", sdk.Capability("fail", "Fails.", func(_ context.Context, in text) (result, error) {
		return cases[in.Text].run()
	})))
	for name, c := range cases {
		got := *asError(t, p.Call("fail", text{name}, new(result)))
		cause := fmt.Sprint(got.Cause)
		if got.Cause = nil; got != c.want || !strings.Contains(cause, c.cause) {
			t.Errorf("%s gave %#v with the cause %.80q, want %#v and %q", name, got, cause, c.want, c.cause)
		}
	}
}

// hollow is a list that encodes as one word.
type hollow []string

func (hollow) MarshalText() ([]byte, error) { return []byte("hollow"), nil }

// stale is text that always counts as zero.
type stale string

func (stale) IsZero() bool { return true }

func TestOnlyWhatIsSentCountsTowardsTheLimit(t *testing.T) {
	type inner struct {
		Body string `json:"body"`
	}
	type row struct {
		Optional string `json:"optional,omitempty"`
		Pointer  *int   `json:"pointer"`
		List     []int  `json:"list,omitempty"`
	}
	type result struct {
		*inner
		private string
		Body    string         `json:"body,omitempty"`
		Skipped string         `json:"-"`
		Hollow  hollow         `json:"hollow,omitempty"`
		Stale   stale          `json:"stale,omitzero"`
		Rows    []row          `json:"rows,omitempty"`
		Open    map[string]any `json:"open,omitempty"`
	}
	const limit = 8 << 20
	big, cycle := strings.Repeat(" ", limit+1), map[string]any{}
	cycle["self"] = cycle
	results := map[string]result{
		"at the limit": {Body: big[:limit-len(`{"body":""}`)]},
		"hidden":       {inner: &inner{big}, private: big, Skipped: big, Hollow: hollow{big}, Stale: stale(big)},
		"omitted":      {Body: big[:limit-10_000], Rows: slices.Repeat([]row{{List: []int{}}}, 3000)},
		"white space":  {Open: map[string]any{"raw": json.RawMessage(big + "1"), "none": nil}},
		"cycle":        {Open: cycle},
	}
	p := sdktest.Start(t, sdk.New("sizing", sdk.Capability("give", "Gives.", func(_ context.Context, in text) (result, error) {
		return results[in.Text], nil
	})))
	for name := range results {
		err := p.Call("give", text{name}, new(json.RawMessage))
		if name == "cycle" && !strings.Contains(fmt.Sprint(err), "cycle") || name != "cycle" && err != nil {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestValuesArriveAndLeaveAsTheirSchemasSay(t *testing.T) {
	type page struct {
		Limit int8 `json:"limit,omitempty"`
	}
	type value struct {
		page
		When  time.Time         `json:"when"`
		Wait  sdk.Duration      `json:"wait,omitzero"`
		Maybe *string           `json:"maybe"`
		List  []string          `json:"list,omitzero"`
		Index map[string]string `json:"index,omitzero"`
	}
	type echo struct {
		Got   value          `json:"got"`
		List  []int          `json:"list"`
		Index map[string]int `json:"index"`
	}
	type tuned struct {
		Sort string `json:"sort" default:"new"`
	}
	p := sdktest.Start(t, sdk.New("two",
		sdk.Capability("echo", "Echoes.", func(_ context.Context, in value) (echo, error) { return echo{Got: in}, nil }),
		sdk.Capability("tuned", "Shows a default.", func(_ context.Context, in tuned) (*text, error) { return &text{in.Sort}, nil }),
	))
	const when = `"when":"2026-10-01T08:00:00+08:00"`
	for in, want := range map[string]string{
		`{` + when + `}`: `{` + when + `}`,
		`{"limit":2.0,` + when + `,"wait":"90s","maybe":"<null>"}`: `{"limit":2,` + when + `,"wait":"1m30s","maybe":"<null>"}`,
	} {
		var got json.RawMessage
		if err := p.Call("echo", json.RawMessage(in), &got); err != nil || string(got) != `{"got":`+want+`,"list":[],"index":{}}` {
			t.Errorf("%s gave %s, %v", in, got, err)
		}
	}
	for in, want := range map[string]string{
		`{"limit":300,` + when + `}`: "limit is out of range",
		`{"wait":"1d",` + when + `}`: `"wait" must be a duration such as "90s" or "24h"`,
	} {
		if got := asError(t, p.Call("echo", json.RawMessage(in), new(echo))); got.Kind != sdk.KindInvalidArgument || got.Error() != want {
			t.Errorf("%s gave %v, want %s", in, got, want)
		}
	}
	var got text
	if err := p.Call("tuned", tuned{}, &got); err != nil || got.Text != "new" {
		t.Errorf("the default is %q, %v", got.Text, err)
	}
}

func TestACallSeesItsSettingsAndDetails(t *testing.T) {
	type settings struct {
		Key  sdk.Secret   `json:"key"`
		Wait sdk.Duration `json:"wait" default:"5s"`
	}
	type seen struct {
		Call         sdk.CallInfo
		Name, Key    string
		Wait, Remain sdk.Duration
		Alive        bool
	}
	var s seen
	var life context.Context
	p := sdktest.Start(t, sdk.New("seeing",
		sdk.Settings(func(ctx context.Context, setup sdk.Setup, given settings) (sdk.Limits, error) {
			life, s = ctx, seen{Name: setup.Name, Key: given.Key.Reveal(), Wait: given.Wait}
			return sdk.Limits{Timeout: time.Hour}, os.WriteFile(filepath.Join(setup.StateDir, "state"), nil, 0o600)
		}),
		sdk.Capability("see", "Reports.", func(ctx context.Context, _ none) (seen, error) {
			deadline, _ := ctx.Deadline()
			s.Call, s.Remain, s.Alive = sdk.Call(ctx), sdk.Duration(time.Until(deadline)), life.Err() == nil
			return s, nil
		}),
	), sdktest.Settings(map[string]any{"key": "sesame"}))
	var got seen
	if err := p.Call("see", nil, &got); err != nil {
		t.Fatal(err)
	}
	if got.Name != "seeing" || got.Key != "sesame" || got.Wait != sdk.Duration(5*time.Second) || !got.Alive ||
		time.Duration(got.Remain).Round(10*time.Minute) != time.Hour ||
		got.Call.Tenant != "test" || got.Call.RequestID == "" || got.Call.InvocationID == "" || got.Call.ExecutionID == "" {
		t.Errorf("got %+v", got)
	}
	if outside := sdk.Call(t.Context()); outside != (sdk.CallInfo{}) {
		t.Errorf("outside a call: %+v", outside)
	}
}

func TestSecretsNeverPrint(t *testing.T) {
	var key sdk.Secret
	if err := json.Unmarshal([]byte(`"sesame"`), &key); err != nil || key.Reveal() != "sesame" {
		t.Fatalf("got %q, %v", key.Reveal(), err)
	}
	holder := struct {
		Exported   sdk.Secret
		unexported sdk.Secret
		Inside     map[string][]*sdk.Secret
	}{key, key, map[string][]*sdk.Secret{"a": {&key}}}
	var out bytes.Buffer
	for _, value := range []any{key, &key, holder, &holder} {
		for _, verb := range strings.Fields("%v %+v %#v %s %q %x %d %p") {
			fmt.Fprintf(&out, verb, value)
		}
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Fatal(err)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
	}
	if got := out.String(); strings.Contains(got, "sesame") || strings.Contains(got, fmt.Sprintf("%x", "sesame")) || !strings.Contains(got, "[secret]") {
		t.Errorf("printed %s", got)
	}
}

func TestAMockSiblingsDetailIsWhatAHostWouldPassOn(t *testing.T) {
	p := sdktest.Start(t, sdk.New("relay", sdk.Capability("relay", "Relays.", func(ctx context.Context, in text) (text, error) {
		_, err := sdk.CallSibling[text](ctx, "shout", "one", in)
		if e, ok := errors.AsType[*sdk.Error](err); ok {
			return text{fmt.Sprintf("%s", e.Detail)}, nil
		}
		return text{}, err
	})), sdktest.Sibling("shout", "one", func(_ context.Context, in text) (text, error) {
		return text{}, sdk.Rejected([]byte(in.Text), "no")
	}))
	for sent, want := range map[string]string{`{"a":1}`: `{"a":1}`, "no": `"no"`} {
		var got text
		if err := p.Call("relay", text{sent}, &got); err != nil || got.Text != want {
			t.Errorf("%s became %s, %v", sent, got.Text, err)
		}
	}
}

func TestSiblingsAreCalledAtOnce(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	answer := func(err error) func(context.Context, text) (text, error) {
		return func(_ context.Context, in text) (text, error) {
			both.Done()
			both.Wait()
			return text{in.Text + "!"}, err
		}
	}
	p := sdktest.Start(t, sdk.New("merger", sdk.Capability("merge", "Merges.", func(ctx context.Context, in text) (text, error) {
		names := sdk.Siblings(ctx, "shout")
		parts := make([]string, len(names))
		var calling sync.WaitGroup
		for i, name := range names {
			calling.Go(func() {
				out, err := sdk.CallSibling[text](ctx, "shout", name, in)
				if e, ok := errors.AsType[*sdk.Error](err); ok {
					out.Text = fmt.Sprint(e.Kind, " ", e.RetryAfter)
				}
				parts[i] = name + ": " + out.Text
			})
		}
		calling.Wait()
		return text{strings.Join(parts, ", ")}, nil
	})),
		sdktest.Sibling("shout", "one", answer(nil)),
		sdktest.Sibling("other", "unasked", answer(nil)),
		sdktest.Sibling("shout", "two", answer(&sdk.Error{Kind: "quota_exceeded", RetryAfter: time.Minute})),
	)
	var got text
	if err := p.Call("merge", text{"hi"}, &got); err != nil || got.Text != "one: hi!, two: quota_exceeded 1m0s" {
		t.Errorf("got %q, %v", got.Text, err)
	}
	if _, err := sdk.CallSibling[text](t.Context(), "shout", "one", text{}); !strings.Contains(asError(t, err).Message, `"calls"`) {
		t.Errorf("without leave to call others: %v", err)
	}
}
