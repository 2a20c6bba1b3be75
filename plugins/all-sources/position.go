package allsources

import (
	"encoding/binary"
	"slices"

	"github.com/caphost/caphost/sdk"
)

// maxKeys bounds what a cursor may claim for one work. Six sources that all
// disagreed about it would not reach this.
const maxKeys = 32

// position is how far a search has come.
type position struct {
	places   []place // of the sources that may have more
	returned [][]key
}

// place is the page that a source is on.
type place struct {
	source   string
	cursor   string
	offset   int  // works before the page
	answered bool // at least once, so it is known to have more
}

// advance returns the position after a page, and whether more is known to
// exist. A source that failed keeps its place and is asked again, but one that
// has never answered is not by itself a reason for another page.
func advance(answers []answer, groups []*group) (next position, more bool) {
	waiting := map[string]bool{}
	for _, g := range groups {
		if g.returned {
			next.returned = append(next.returned, g.keys[:min(len(g.keys), maxKeys)])
			continue
		}
		for _, r := range g.records {
			waiting[r.source] = true
		}
	}
	for _, a := range answers {
		p := a.place
		if a.err == nil && !waiting[p.source] {
			if a.NextCursor == "" {
				continue
			}
			p.cursor, p.offset = a.NextCursor, p.offset+len(a.Works)
		}
		if !a.declined() {
			p.answered = p.answered || a.err == nil
			next.places, more = append(next.places, p), more || p.answered
		}
	}
	return next, more
}

// encode packs the position tightly, since a model has to copy it out.
func (p position) encode() string {
	out := binary.AppendUvarint(nil, uint64(len(p.places)))
	for _, at := range p.places {
		for _, text := range []string{at.source, at.cursor} {
			out = append(binary.AppendUvarint(out, uint64(len(text))), text...)
		}
		var answered byte
		if at.answered {
			answered = 1
		}
		out = append(binary.AppendUvarint(out, uint64(at.offset)), answered)
	}
	for _, keys := range p.returned {
		out = binary.AppendUvarint(out, uint64(len(keys)))
		for _, k := range keys {
			out = append(out, k[:]...)
		}
	}
	return string(out)
}

// resume reads a cursor, or starts a search. Either way the places are among
// siblings, once each and in their order.
func resume(cursor string, siblings []string) (position, error) {
	var p position
	in := reader{rest: []byte(cursor)}
	var places []place
	if cursor != "" {
		for range in.number(len(cursor)) {
			places = append(places, place{in.text(), in.text(), in.number(1 << 20), in.number(1) == 1})
		}
	}
	for len(in.rest) > 0 {
		keys := make([]key, in.number(maxKeys))
		for i := range keys {
			copy(keys[i][:], in.bytes(len(key{})))
		}
		p.returned = append(p.returned, keys)
	}
	if in.broken || len(p.returned) > maxWorks {
		return position{}, sdk.InvalidArgument("cursor", "cannot be read; leave it out to start again")
	}
	for _, name := range siblings {
		if i := slices.IndexFunc(places, func(at place) bool { return at.source == name }); i >= 0 {
			p.places = append(p.places, places[i])
		} else if cursor == "" {
			p.places = append(p.places, place{source: name})
		}
	}
	return p, nil
}

// reader yields zeros once its input has proved broken.
type reader struct {
	rest   []byte
	broken bool
}

func (r *reader) number(limit int) int {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > uint64(limit) {
		*r = reader{broken: true}
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

func (r *reader) bytes(n int) []byte {
	if n > len(r.rest) {
		*r = reader{broken: true}
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) text() string { return string(r.bytes(r.number(len(r.rest)))) }
