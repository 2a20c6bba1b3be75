package tracing

import "strings"

// parentLength is that of "00-" and a trace id, a span id and flags.
const parentLength = 55

// Parent returns a caller's traceparent in the form of version 00, or "" if it
// is not valid, in which case W3C Trace Context says to ignore it.
func Parent(text string) string {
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
	case version != "00": // A later version may add fields, but keeps these.
		return "00" + text[2:parentLength]
	}
	return text
}

// TraceID returns the trace's id from what Parent returned.
func TraceID(traceparent string) string {
	if len(traceparent) != parentLength {
		return ""
	}
	return traceparent[3:35]
}
