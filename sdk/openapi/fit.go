package openapi

import (
	"slices"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// A document need not use $ref at all, so leaving references alone is not
// enough to bound a view. This file cuts whatever is too large into pieces
// joined by references of its own, once, when the document is loaded.

// MaxView is the size of the largest view, in bytes.
const MaxView = 64 << 10

const (
	maxLabel       = 1 << 10 // an id, path, key or summary
	maxDescription = 24 << 10
	maxTarget      = MaxView - 4*maxLabel // leaves room for the id and ref around it

	// madeRefSize bounds the size of {"$ref":"#/parts/N"}.
	madeRefSize = 32
	// A schema that can be given less than minShare reads better as one
	// reference than as an object full of them.
	minShare = 1 << 10
)

// fitView bounds an operation. Its labels stay whole, and its parameters come
// before the rest.
func (l *loader) fitView(view *tree.Node) *part {
	whole := l.link(view, keywords)
	if whole.size <= MaxView {
		return whole
	}
	const reserve = 8 << 10 // for all but the parameters
	var head, rest []member
	var parameters member
	for _, m := range whole.members {
		switch {
		case m.key == `"parameters":`:
			parameters = m
		case m.value.open == 0 && len(head) < labelsInView:
			head = append(head, m)
		default:
			rest = append(rest, m)
		}
	}
	room := MaxView - collection('{', head, nil).size - len(parameters.key) - 1
	tail := collection('{', rest, nil)
	parameters.value = l.fit(parameters.value, room-min(reserve, tail.size), 0)
	tail = l.fit(tail, room-parameters.value.size, 0)
	return collection('{', slices.Concat(head, []member{parameters}, tail.members), tail.to)
}

// labelsInView is how many scalars describe puts first.
const labelsInView = 8

func (l *loader) fitAlone(p *part) *part { return l.fit(p, maxTarget, minShare) }

// fit returns p, a collection unless it fits already, in at most room bytes.
// The room is shared evenly among the members that need it. One whose share is
// under least, or too small for its own members, is replaced by a reference.
func (l *loader) fit(p *part, room, least int) *part {
	if p.size <= room {
		return p
	}
	if floor(p) > room {
		return l.paginate(p, room, least)
	}
	spare := room - p.size
	sizes := make([]int, len(p.members))
	for i, m := range p.members {
		sizes[i] = m.value.size
		spare += sizes[i]
	}
	slices.Sort(sizes)
	var share int
	for i, size := range sizes {
		if share = spare / (len(sizes) - i); size > share {
			break
		}
		spare -= size
	}
	members := slices.Clone(p.members)
	for i, m := range members {
		switch {
		case m.value.size <= share:
		case m.value.open != 0 && share >= least && floor(m.value) <= share:
			members[i].value = l.fit(m.value, share, minShare)
		default:
			members[i].value = l.hoist(m.value)
		}
	}
	return collection(p.open, members, p.to)
}

// floor is the size of p with all its large members replaced by references.
func floor(p *part) int {
	size := p.size
	for _, m := range p.members {
		size -= max(0, m.value.size-madeRefSize)
	}
	return size
}

func (l *loader) hoist(p *part) *part {
	if l.hoisted[p] == nil {
		l.hoisted[p] = collection('{', nil, l.makeTarget(l.fitAlone(p)))
	}
	return l.hoisted[p]
}

func (l *loader) makeTarget(body *part) *target {
	name := l.makeName()
	t := &target{name: name, quoted: quote(name)}
	t.setBody(body)
	return t
}

// paginate splits a collection with too many members into pages, each ending
// in a reference to the next, and returns the first.
func (l *loader) paginate(p *part, room, least int) *part {
	const overhead = maxLabel + 2*madeRefSize // brackets, and p's own $ref or the next page's
	starts := []int{0}
	left := room - overhead
	for i, m := range p.members {
		cost := len(m.key) + min(m.value.size, 4*madeRefSize) + 1
		if left -= cost; left < 0 {
			starts, left = append(starts, i), maxTarget-overhead-cost
		}
	}
	end, to := len(p.members), p.to
	for page := len(starts) - 1; ; page-- {
		members := p.members[starts[page]:end:end]
		if p.open == '[' && to != nil {
			members, to = append(members, member{value: collection('{', nil, to)}), nil
		}
		if page == 0 {
			return l.fit(collection(p.open, members, to), room, least)
		}
		end, to = starts[page], l.makeTarget(l.fit(collection(p.open, members, to), maxTarget, least))
		to.rest = true
	}
}
