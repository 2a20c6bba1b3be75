package allsources

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/scholarly"
)

// fusionConstant is the customary k of reciprocal rank fusion. It is large
// enough that two sources' agreement outweighs one source's first place.
const fusionConstant = 60

// key is one thing that a work is known by: its kind in the low three bits,
// and a digest in the other 37. It is short because cursors carry it.
type key [5]byte

const (
	byDOI byte = iota
	byArXiv
	byPMID
	byOther // an id that only one source uses
	byTitle // with year and first author
)

func newKey(kind byte, value string) key {
	sum := sha256.Sum256([]byte(value))
	return key{sum[0]&^7 | kind, sum[1], sum[2], sum[3], sum[4]}
}

func (k key) kind() byte { return k[0] & 7 }

// isArXivDOI tells the DOI that only restates an arXiv id from a journal's.
func isArXivDOI(w scholarly.Work) bool {
	return w.IDs.ArXiv != "" && strings.HasPrefix(w.DOI, "10.48550/")
}

func keysOf(w scholarly.Work) (keys []key) {
	add := func(kind byte, value string) {
		if value != "" {
			keys = append(keys, newKey(kind, value))
		}
	}
	if !isArXivDOI(w) {
		add(byDOI, strings.ToLower(w.DOI))
	}
	add(byArXiv, w.IDs.ArXiv)
	add(byPMID, w.IDs.PMID)
	if keys == nil || w.IDs.PMCID != "" && w.IDs.PMID == "" {
		add(byOther, cmp.Or(w.IDs.PMCID, w.IDs.OpenAlex, w.IDs.S2, fmt.Sprint(w.URL, w.Title, w.Authors, w.Published, w.Venue, w.ReferenceText)))
	}
	// These symbols are all that tells C from C++, or CD4+ from CD4-.
	title := scholarly.Fold(strings.ReplaceAll(strings.ReplaceAll(w.Title, "+", "plus"), "#", "sharp"))
	if title != "" && w.Year != 0 && len(w.Authors) > 0 {
		// Sources disagree on where a family name starts, but not on where it ends.
		if family := strings.Fields(scholarly.ParseName(w.Authors[0]).Family); len(family) > 0 {
			add(byTitle, fmt.Sprintln(title, w.Year, scholarly.Fold(family[len(family)-1])))
		}
	}
	return keys
}

// record is a work as one source has it.
type record struct {
	scholarly.Work
	source string
	order  int // of the source, as configured
	rank   int // at the source, from 1
}

// group is the records of one work.
type group struct {
	keys     []key
	records  []record
	returned bool
}

// merge groups the answers' records with each other, and with the works that
// earlier pages returned. Ids go first, so that a title is only ever compared
// between groups that have all their ids.
func merge(returned [][]key, answers []answer) []*group {
	var groups []*group
	for _, keys := range returned {
		groups = append(groups, &group{keys: keys, returned: true})
	}
	for order, a := range answers {
		for i, w := range a.Works {
			groups = append(groups, &group{keys: keysOf(w), records: []record{{w, a.source, order, a.offset + i + 1}}})
		}
	}
	groups = join(groups, func(k key, _, _ *group) bool { return k.kind() != byTitle })
	return join(groups, func(_ key, a, b *group) bool { return !a.contradicts(b) })
}

// join folds together the groups that share a key and that same accepts.
func join(groups []*group, same func(shared key, a, b *group) bool) []*group {
	holders := map[key][]*group{}
	absorbedBy := map[*group]*group{}
	current := func(g *group) *group {
		for absorbedBy[g] != nil {
			g = absorbedBy[g]
		}
		return g
	}
	for _, g := range groups {
		for _, k := range slices.Clone(g.keys) {
			for _, holder := range holders[k] {
				if a, b := current(holder), current(g); a != b && same(k, a, b) {
					a.absorb(b)
					absorbedBy[b] = a
				}
			}
			holders[k] = append(holders[k], g)
		}
	}
	return slices.DeleteFunc(groups, func(g *group) bool { return absorbedBy[g] != nil })
}

func (g *group) absorb(other *group) {
	for _, k := range other.keys {
		if !slices.Contains(g.keys, k) {
			g.keys = append(g.keys, k)
		}
	}
	g.records = append(g.records, other.records...)
	g.returned = g.returned || other.returned
}

// contradicts reports whether two groups that share no id each have one of the
// same kind. One author can write two pieces called "Editorial" in a year.
func (g *group) contradicts(other *group) bool {
	return slices.ContainsFunc(g.keys, func(a key) bool {
		return a.kind() < byOther && slices.ContainsFunc(other.keys, func(b key) bool { return a.kind() == b.kind() })
	})
}

// score counts each source once, at its best rank.
func (g *group) score() (sum float64) {
	for _, r := range g.records {
		if !slices.ContainsFunc(g.records, func(o record) bool { return o.order == r.order && o.rank < r.rank }) {
			sum += 1 / float64(fusionConstant+r.rank)
		}
	}
	return sum
}
