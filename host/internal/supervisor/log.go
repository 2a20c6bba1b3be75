package supervisor

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/sdk/hosting"
)

const recentLines = 100

// LogLine is a line that a plugin wrote, and when.
type LogLine struct {
	Time time.Time
	hosting.LogLine
}

type recentLog struct {
	mu   sync.Mutex
	kept []LogLine
}

func (r *recentLog) add(line LogLine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kept = append(r.kept[max(len(r.kept)+1-recentLines, 0):], line)
}

func (r *recentLog) lines() []LogLine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.kept)
}

// logLine passes a plugin's line to the host's log, under the provider's name.
func (s *slot) logLine(line hosting.LogLine) {
	s.recent.add(LogLine{time.Now(), line})
	level := hclog.Error
	switch {
	case line.Level < slog.LevelInfo:
		level = hclog.Debug
	case line.Level < slog.LevelWarn:
		level = hclog.Info
	case line.Level < slog.LevelError:
		level = hclog.Warn
	}
	fields := make([]any, len(line.Fields))
	for i, text := range line.Fields {
		if i%2 == 0 && text != "" && text[0] == '@' {
			text = "_" + text[1:] // Such a name would overwrite the log's own, in JSON.
		}
		fields[i] = text
	}
	s.log.Log(level, line.Message, fields...)
}

// note logs an error of the host's own finding, beside the plugin's lines.
func (s *slot) note(message string, fields ...string) {
	s.logLine(hosting.LogLine{Level: slog.LevelError, Message: message, Fields: fields})
}
