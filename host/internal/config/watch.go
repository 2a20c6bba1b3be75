package config

import (
	"bytes"
	"context"
	"time"
)

const (
	pollEvery = 200 * time.Millisecond
	// Text that does not parse is more likely half-written than wrong, so it
	// must stay the same for this many polls before it is reported.
	brokenPolls = 10
)

// Watch calls changed each time c's file has settled on new content since c
// was read, and returns when ctx ends. Calls do not overlap. A file that is
// missing or blank is never reported. One that appears in place of the
// built-in copy is.
//
// It reads the file again by its path rather than wait for notifications. That
// sees through renames and swapped links at any depth, and works on network
// and container mounts, which send none.
func (c *Config) Watch(ctx context.Context, changed func()) {
	path, reported := c.path, c.text
	previous, steady := reported, 0
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		text, _ := readText(path)
		if !bytes.Equal(text, previous) {
			previous, steady = text, 0
			continue
		}
		if bytes.Equal(text, reported) || blank(text) || beingWritten(path) {
			continue
		}
		steady++
		if _, diags := parseSyntax(text); len(diags) == 0 || steady >= brokenPolls {
			reported = text
			changed()
		}
	}
}

func blank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }
