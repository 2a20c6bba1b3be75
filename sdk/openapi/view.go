package openapi

import "slices"

// maxHops bounds a chain of references, and so how deep a view nests: the
// JSON parsers of clients have limits too.
const maxHops = 24

// View returns the operation as a JSON object of at most [MaxView] bytes.
// References are inlined breadth first while they fit, and never inside
// themselves. Each one left can be given to [Operation.Follow].
func (op *Operation) View() []byte { return render(op.view, nil) }

// Follow returns {"id","ref","schema"} for a reference, bounded like
// [Operation.View], or false if the operation does not lead to it.
func (op *Operation) Follow(ref string) ([]byte, bool) {
	var queue []*target
	op.view.eachRef(func(p *part) { queue = append(queue, p.to) })
	seen := map[*target]bool{}
	for i := 0; i < len(queue); i++ {
		t := queue[i]
		if t.name == ref {
			view := []member{{`"id":`, scalar(quote(op.ID))}, {`"ref":`, scalar(t.quoted)}, {`"schema":`, t.body}}
			return render(collection('{', view, nil), t), true
		}
		if !seen[t] {
			seen[t], queue = true, append(queue, t.next...)
		}
	}
	return nil, false
}

// slot is one occurrence of a reference in a view.
type slot struct {
	to     *target
	saved  int // by not writing the $ref
	parent int // a slot, or -1
	hops   int
	first  int // once inlined, the slot of the first reference in its target; else 0
}

// render writes p, which is part of the target within, if that is not nil.
func render(p *part, within *target) []byte {
	w := writer{slots: []slot{{to: within, parent: -1, first: 1}}}
	w.enqueue(p, 0)
	size := p.size
	for i := 1; i < len(w.slots); i++ {
		s := w.slots[i]
		if grown := size + s.to.body.size - s.saved; grown <= MaxView && s.hops <= maxHops && !s.to.rest && !w.recurs(s) {
			size, w.slots[i].first = grown, len(w.slots)
			w.enqueue(s.to.body, i)
		}
	}
	w.out = make([]byte, 0, size)
	w.write(p, 1)
	return w.out
}

type writer struct {
	slots []slot
	out   []byte
}

func (w *writer) enqueue(p *part, parent int) {
	p.eachRef(func(ref *part) {
		// Members can stand beside a $ref only if it leads to an object; the
		// others are dropped, which this leaves uncounted, to be safe.
		saved := len(refKey) + len(ref.to.quoted) + 2
		w.slots = append(w.slots, slot{to: ref.to, saved: saved, parent: parent, hops: w.slots[parent].hops + 1})
	})
}

func (w *writer) recurs(s slot) bool {
	for i := s.parent; i >= 0; i = w.slots[i].parent {
		if w.slots[i].to == s.to {
			return true
		}
	}
	return false
}

// write appends p, whose references have the slots from next on.
func (w *writer) write(p *part, next int) {
	if p.open == 0 {
		w.out = append(w.out, p.json...)
		return
	}
	start, open := len(w.out), p.open
	w.out = append(w.out, open)
	var written []member // beside references already inlined here; they take precedence
	for {
		for _, m := range p.members {
			if !slices.ContainsFunc(written, func(o member) bool { return o.key == m.key }) {
				w.out = append(w.out, m.key...)
				w.write(m.value, next)
				w.out = append(w.out, ',')
			}
			next += m.value.refs
		}
		if p.to == nil {
			break
		}
		if next = w.slots[next].first; next == 0 {
			w.out = append(append(append(w.out, refKey...), p.to.quoted...), ',')
			break
		}
		written, p = append(written, p.members...), p.to.body
		if p.open != '{' {
			w.out = w.out[:start]
			w.write(p, next)
			return
		}
	}
	if w.out[len(w.out)-1] == ',' {
		w.out = w.out[:len(w.out)-1]
	}
	w.out = append(w.out, open+'}'-'{') // In ASCII, ] is as far from [.
}
