package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/console/readable"
	"github.com/caphost/caphost/sdk/hosting/foreign"
)

const none = "–"

func (c *console) functions() template.FuncMap {
	return template.FuncMap{
		"count": humanize.Comma, "share": share, "took": took, "span": span, "link": link, "tone": tone, "join": strings.Join, "shorten": foreign.Shorten, "choices": choices,
		"attemptTone": attemptTone, "decimal": decimal, "few": few, "finding": finding, "unresolved": unresolved, "pieces": pieces, "visible": readable.Text,
		"endsLine": func(escapes string) bool { return strings.HasSuffix(escapes, `\n`) },
		"ms":       func(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond },
		"ago":      func(t call.Time) string { return humanize.Time(time.Time(t)) },
		"clock":    func(t time.Time) string { return t.In(c.Zone).Format("Jan 2 15:04:05") },
		"exact":    func(t call.Time) string { return time.Time(t).In(c.Zone).Format("2006-01-02 15:04:05.000") },
		"date":     func(t call.Time) string { return time.Time(t).In(c.Zone).Format("Jan 2, 2006") },
		"time":     func(t call.Time) time.Time { return time.Time(t) },
	}
}

// few lists the first names, and counts the rest.
func few(names []string) string {
	const shown = 3
	if len(names) <= shown+1 {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:shown], ", ") + " and " + humanize.Comma(int64(len(names)-shown)) + " more"
}

// option is one entry of a drop-down list.
type option struct {
	Value    string
	Selected bool
}

// choices keeps a chosen value that is no longer among values, so that a
// filter always shows what it is filtering by.
func choices(chosen string, values []string) []option {
	var options []option
	found := chosen == ""
	for _, value := range values {
		options, found = append(options, option{value, value == chosen}), found || value == chosen
	}
	if !found {
		options = append(options, option{chosen, true})
	}
	return options
}

// link returns a path with a query, from pairs of name and value. Empty values are left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// share never rounds a part to nothing, or to the whole.
func share(part, whole int64) string {
	if whole == 0 {
		return none
	}
	switch percent := 100 * float64(part) / float64(whole); {
	case part > 0 && percent < 0.1:
		return "<0.1%"
	case part < whole && percent > 99.9:
		return ">99.9%"
	default:
		return decimal(percent) + "%"
	}
}

func decimal(n float64) string { return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") }

// took writes a measured time. The log has whole milliseconds.
func took(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprint(d.Round(time.Millisecond).Milliseconds(), " ms")
	}
	return decimal(d.Seconds()) + " s"
}

// span writes a configured time as the configuration does.
func span(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// tone names the colour of a state or a status.
func tone(state any) string {
	switch fmt.Sprint(state) {
	case "succeeded", "running", "active", "closed":
		return "good"
	case "failed", "unknown", "down", "failing", "open", "kept out", "ERROR":
		return "bad"
	case "refused", "unhealthy", "starting", "half-open", "paused", "orphaned", "WARN":
		return "warn"
	}
	return "plain"
}

// attemptTone gives an attempt the colour of a call with the same outcome.
func attemptTone(a call.Attempt) string {
	if status := call.Status(a.Outcome); status == call.Succeeded || status == call.Running {
		return tone(status)
	}
	return tone((&audit.Entry{Status: string(call.Failed), Outcome: a.Outcome}).Class())
}

// snippet is text to copy.
type snippet struct{ Title, Text string }

// quoted makes text one word for a POSIX shell.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// encode returns JSON for people to read, of a value that cannot fail to encode.
func encode(value any, indent string) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value)
	return strings.TrimSpace(text.String())
}
