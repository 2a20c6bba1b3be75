package hosting

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/time/rate"

	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/redact"
)

const (
	maxLogLine     = 8 << 10 // bytes; the rest of a line is dropped
	logLinesPerSec = 200     // further lines are counted and dropped
	logBurst       = 1000
	// floodPause holds up a plugin that is over its rate, so that reading its
	// flood does not take the host's processor.
	floodPause = 10 * time.Millisecond
)

var goCrash = regexp.MustCompile(`^(panic|fatal error|runtime/cgo|SIG[A-Z]+): `)

// LogLine is one line that a plugin wrote. Its texts hold no control characters.
type LogLine struct {
	Level   slog.Level
	Message string
	// Fields alternates names and values.
	Fields []string
}

// String gives the line as an author reads it in a terminal.
func (l LogLine) String() string {
	var text strings.Builder
	text.WriteString(l.Level.String() + " " + l.Message)
	for pair := range slices.Chunk(l.Fields, 2) {
		fmt.Fprintf(&text, " %s=%q", pair[0], pair[1])
	}
	return text.String()
}

// logSink turns a plugin's output into LogLines.
type logSink struct {
	emit    func(LogLine)
	limit   *rate.Limiter
	dropped atomic.Int64
	notices rate.Sometimes // of what was dropped, which must not be a flood themselves

	hiding   sync.Mutex
	secrets  map[string]bool
	redactor *redact.Redactor // made when text comes, and not for each new secret

	mu    sync.Mutex
	words string // the line most likely to explain an exit
	fatal bool
	// denied is the first line that tells of a refused file.
	denied string
}

func newLogSink(emit func(LogLine)) *logSink {
	if emit == nil {
		emit = func(LogLine) {}
	}
	return &logSink{emit: emit, limit: rate.NewLimiter(logLinesPerSec, logBurst), notices: rate.Sometimes{Interval: time.Second}, secrets: map[string]bool{}}
}

// hide removes secrets from all later text.
func (s *logSink) hide(secrets iter.Seq[string]) {
	s.hiding.Lock()
	defer s.hiding.Unlock()
	for secret := range secrets {
		if !s.secrets[secret] {
			s.secrets[secret], s.redactor = true, nil
		}
	}
}

func (s *logSink) redact(text string) string {
	s.hiding.Lock()
	if s.redactor == nil {
		s.redactor = redact.New(slices.Collect(maps.Keys(s.secrets))...)
	}
	redactor := s.redactor
	s.hiding.Unlock()
	return redactor.Text(text)
}

// clean makes a plugin's text fit for one line of a log or a message.
func (s *logSink) clean(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s.redact(text))
}

func (s *logSink) line(text []byte) {
	if text = bytes.TrimSpace(text); len(text) == 0 {
		return
	}
	if !s.limit.Allow() {
		s.dropped.Add(1)
		return
	}
	if s.dropped.Load() > 0 {
		s.notices.Do(func() {
			s.emit(LogLine{Level: slog.LevelWarn, Message: fmt.Sprintf("dropped %d lines: the plugin logs more than %d a second", s.dropped.Swap(0), logLinesPerSec)})
		})
	}
	line := s.parse(text)
	s.mu.Lock()
	if !s.fatal { // A Go crash gives its reason first, and then pages of stack.
		s.words = line.Message
		s.fatal = goCrash.MatchString(line.Message)
	}
	if s.denied == "" && (strings.Contains(line.Message, "permission denied") || strings.Contains(line.Message, "Permission denied")) {
		s.denied = line.Message
	}
	s.mu.Unlock()
	s.emit(line)
}

// parse reads a JSON line as log/slog writes it. Anything else is a message.
func (s *logSink) parse(text []byte) LogLine {
	var line LogLine
	if text[0] == '{' && json.Valid(text) {
		for name, raw := range schema.Members(text) {
			value := string(raw)
			_ = json.Unmarshal(raw, &value)
			switch name {
			case slog.TimeKey:
			case slog.LevelKey:
				_ = line.Level.UnmarshalText([]byte(value))
			case slog.MessageKey:
				line.Message = s.clean(value)
			default:
				line.Fields = append(line.Fields, s.clean(name), s.clean(value))
			}
		}
	}
	if line.Message == "" {
		return LogLine{Message: s.clean(string(text))}
	}
	return line
}

// lastWords continues a sentence about the plugin's end.
func (s *logSink) lastWords() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.words == "" {
		return ""
	}
	return fmt.Sprintf("; it last wrote %.300q", s.words)
}

func (s *logSink) denial() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.denied
}

// lineWriter splits one stream into lines, in bounded memory.
type lineWriter struct {
	sink    *logSink
	partial []byte
}

func (s *logSink) writer() *lineWriter { return &lineWriter{sink: s} }

func (w *lineWriter) Write(p []byte) (int, error) {
	overlong := false
	for piece := range bytes.Lines(p) {
		room := maxLogLine - len(w.partial)
		overlong = overlong || room == 0
		w.partial = append(w.partial, piece[:min(len(piece), room)]...)
		if piece[len(piece)-1] == '\n' {
			w.flush()
		}
	}
	if overlong || w.sink.dropped.Load() > 0 {
		time.Sleep(floodPause)
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	w.sink.line(w.partial)
	w.partial = w.partial[:0]
}
