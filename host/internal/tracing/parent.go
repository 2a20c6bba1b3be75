package tracing

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

const (
	// parentLength is that of "00-" and a trace id, a span id and flags.
	parentLength = 55
	// maxState is how much of a tracestate W3C Trace Context asks us to carry.
	maxState = 512
)

// Context is a W3C trace context. The zero value is none.
type Context struct{ Parent, State string }

// Checked returns what can be carried on of a caller's context. W3C Trace
// Context says to ignore a traceparent that is not valid, and its state with it.
func (c Context) Checked() Context {
	if c.Parent = parent(c.Parent); c.Parent == "" {
		return Context{}
	}
	state, _ := trace.ParseTraceState(c.State) // One that is not valid is empty.
	for c.State = state.String(); len(c.State) > maxState; {
		c.State = c.State[:max(strings.LastIndexByte(c.State, ','), 0)]
	}
	return c
}

// parent returns a traceparent in the form of version 00, or "" if it is not valid.
func parent(text string) string {
	if len(text) < parentLength {
		return ""
	}
	for i := range parentLength {
		c, dash := text[i], i == 2 || i == 35 || i == 52
		if dash && c != '-' || !dash && (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return ""
		}
	}
	switch version := text[:2]; {
	case version == "ff", strings.Trim(text[3:35], "0") == "", strings.Trim(text[36:52], "0") == "":
		return ""
	case len(text) > parentLength && (version == "00" || text[parentLength] != '-'):
		return ""
	}
	// A later version may add fields and flags, but keeps these.
	flags, _ := strconv.ParseUint(text[53:55], 16, 8)
	return "00" + text[2:53] + (trace.TraceFlags(flags) & (trace.FlagsSampled | trace.FlagsRandom)).String()
}

// TraceID returns the trace's id from a checked traceparent.
func TraceID(traceparent string) string {
	if len(traceparent) != parentLength {
		return ""
	}
	return traceparent[3:35]
}
