package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Position is where something was set.
type Position struct {
	Source string // a file, a variable or a flag
	Line   int    // zero unless Source is a file
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.Source
	}
	return fmt.Sprintf("%s:%d", p.Source, p.Line)
}

// Problem is one mistake in a configuration.
type Problem struct {
	Position Position
	Message  string
}

// Problems is the error for a configuration with mistakes, one on each line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Position.String() + ": " + p.Message
	}
	return strings.Join(lines, "\n")
}

// Sorted returns the problems in the order of their lines.
func (ps Problems) Sorted() Problems {
	return slices.SortedStableFunc(slices.Values(ps), func(a, b Problem) int { return cmp.Compare(a.Position.Line, b.Position.Line) })
}

func (ps *Problems) add(at Position, format string, args ...any) {
	*ps = append(*ps, Problem{at, fmt.Sprintf(format, args...)})
}

// origins maps dotted keys to positions. The empty key is the whole file.
type origins map[string]Position

func (o origins) of(key string) Position {
	for {
		if at, ok := o[key]; ok || key == "" {
			return at
		}
		key = key[:max(0, strings.LastIndexByte(key, '.'))]
	}
}

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// nearest returns the valid name that is most like name, or "" if none is near.
func nearest(name string, valid []string) string {
	best, score := "", 0.5
	for _, candidate := range valid {
		if s := levenshtein.Match(strings.ToLower(name), candidate, nil); s > score {
			best, score = candidate, s
		}
	}
	return best
}

// Suggest ends a message about a wrong name: with the nearest valid one, or
// with all of them when none is near.
func Suggest(name string, valid []string) string {
	switch best := nearest(name, valid); {
	case best != "":
		return fmt.Sprintf("; did you mean %q?", best)
	case len(valid) == 0:
		return ""
	}
	return "; expected one of " + strings.Join(valid, ", ")
}
