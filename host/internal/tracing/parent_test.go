package tracing

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const valid = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func TestParent(t *testing.T) {
	for text, want := range map[string]string{
		valid: valid, "cc" + valid[2:]: valid, "cc" + valid[2:] + "-more": valid, valid[:53] + "00": valid[:53] + "00",
		valid[:53] + "ff": valid[:53] + "03", "cc" + valid[2:53] + "09-more": valid,
		"": "", valid[:54]: "", valid + "-more": "", "cc" + valid[2:] + "0": "", "ff" + valid[2:]: "", valid + "\n": "",
		"00-00000000000000000000000000000000-b7ad6b7169203331-01": "", "00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01": "",
	} {
		if got := parent(text); got != want {
			t.Errorf("Parent(%q) = %q, want %q", text, got, want)
		}
	}
}

// With tracing on or off, the same contexts must be taken.
func TestParentAgreesWithOpenTelemetry(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 5000 {
		text := []byte(valid)
		for range 1 + random.IntN(2) {
			text[random.IntN(53)] = "0f9aAg- \x00"[random.IntN(9)]
		}
		theirs := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": string(text)}))
		if ours := parent(string(text)); (ours != "") != theirs.IsValid() || ours != "" && TraceID(ours) != theirs.TraceID().String() {
			t.Fatalf("%q is %q to us, and %v to OpenTelemetry", text, ours, theirs)
		}
	}
}

func TestStateIsCarriedOnlyWithAParentAndWithinItsBound(t *testing.T) {
	long := "a=" + strings.Repeat("x", 250) + ",b=" + strings.Repeat("y", 250)
	for sent, want := range map[Context]Context{
		{valid, "a=1, b=2"}:                {valid, "a=1,b=2"},
		{valid, "a=1\r\nX-Injected: 1"}:    {valid, ""},
		{valid, long + ",c=" + long[2:20]}: {valid, long},
		{"", "a=1"}:                        {},
	} {
		if got := sent.Checked(); got != want {
			t.Errorf("%q became %q, want %q", sent, got, want)
		}
	}
}
