// Package pins remembers what each provider listed, so that a change to someone
// else's tools is recorded, and cannot make a call less guarded than it was.
//
// Start at Record.Observe. The first listing of a provider is trusted.
package pins

import (
	"maps"
	"slices"

	"github.com/caphost/caphost/sdk/hosting"
)

// maxRemembered bounds the marks that are kept with those of actions that have gone.
const maxRemembered = 20_000

// Mark is one version of one tool.
type Mark struct {
	Digest string `json:"digest"`
	Action bool   `json:"action,omitzero"`
}

// Marks are tools by name.
type Marks map[string]Mark

// Of returns the marks of a description's raw capabilities.
func Of(d *hosting.Description) Marks {
	marks := Marks{}
	for i := range d.Capabilities {
		if c := &d.Capabilities[i]; c.Raw() {
			marks[c.Name] = Mark{c.Digest, c.Action}
		}
	}
	return marks
}

// Kind is what happened to a tool.
type Kind string

// The kinds, as events and operators name them.
const (
	Added   Kind = "added"
	Changed Kind = "changed"
	// Relaxed is a change from an action into a query.
	Relaxed  Kind = "relaxed"
	Removed  Kind = "removed"
	Accepted Kind = "accepted"
)

// Change is what happened to the tool of a name.
type Change struct {
	Name string `json:"name"`
	Kind Kind   `json:"change"`
}

// compare says how a tool differs from its entry in m, or is empty.
func (m Marks) compare(name string, now Mark) Kind {
	switch was, known := m[name]; {
	case !known:
		return Added
	case was.Action && !now.Action:
		return Relaxed
	case was != now:
		return Changed
	}
	return ""
}

// changesTo lists, in name order, the tools of now that m lacks or has otherwise.
func (m Marks) changesTo(now Marks) (changes []Change) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if kind := m.compare(name, now[name]); kind != "" {
			changes = append(changes, Change{name, kind})
		}
	}
	return changes
}

// Record is one provider's history. It is never changed in place.
type Record struct {
	// Seen is the latest listing that any host had.
	Seen Marks `json:"seen"`
	// Accepted is each tool as it may be served. It keeps tools that have gone, in case they return.
	Accepted Marks `json:"accepted"`
}

// First returns the record that a provider's first listing makes.
func First(listed Marks) Record { return Record{listed, listed} }

// Observe returns the record after a listing, and how that differs from the last.
// Unless the provider is pinned, all but a relaxing is accepted at once.
func (r Record) Observe(listed Marks, pinned bool) (Record, []Change) {
	changes := r.Seen.changesTo(listed)
	for _, name := range slices.Sorted(maps.Keys(r.Seen)) {
		if _, stays := listed[name]; !stays {
			changes = append(changes, Change{name, Removed})
		}
	}
	if pinned {
		return Record{listed, r.Accepted}, changes
	}
	accepted := maps.Clone(listed)
	for name, was := range r.Accepted {
		now, stays := listed[name]
		if was.Action && !now.Action && (stays || len(accepted) < maxRemembered) {
			accepted[name] = was
		}
	}
	return Record{listed, accepted}, changes
}

// Accept returns the record with all that was seen accepted, and what that let through.
func (r Record) Accept() (Record, []Change) { return First(r.Seen), r.Accepted.changesTo(r.Seen) }

// Waiting says why a tool cannot be served as it is listed, or is empty.
func (r Record) Waiting(c *hosting.Capability, pinned bool) Kind {
	if kind := r.Accepted.compare(c.Name, Mark{c.Digest, c.Action}); c.Raw() && (pinned || kind == Relaxed) {
		return kind
	}
	return ""
}
