package holidayworld

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Italy's provinces have a hundred holidays a year among them, and the states of the US as many.
const (
	maxPartNotes = 20
	maxPlaces    = 6
)

// notes says what the days of r from first to last leave out.
func (c *country) notes(r *region, first, last dayNumber) []string {
	notes := slices.Concat(r.notes, c.partNotes(r, first, last))
	if c.others != "" {
		notes = append(notes, "Public holidays only. The source's other categories are left out: "+c.others+".")
	}
	year := number(last.String()[:len("2006")])
	if len(r.between(numberOf(year, time.January, 1), numberOf(year, time.December, 31))) == 0 {
		notes = append(notes, fmt.Sprintf("The source lists no public holiday at all for %d.", year))
	}
	return notes
}

// partNotes names the holidays that hold in only some parts of r.
func (c *country) partNotes(r *region, first, last dayNumber) (notes []string) {
	type partial struct{ names, places []string }
	found := map[dayNumber]partial{}
	for _, part := range r.parts {
		for _, e := range part.between(first, last) {
			if day := c.labels[e.label]; day.IsOffDay && len(r.between(e.day, e.day)) == 0 {
				p := found[e.day]
				if !slices.Contains(p.names, day.NameEn) {
					p.names = append(p.names, day.NameEn)
				}
				found[e.day] = partial{p.names, append(p.places, part.name)}
			}
		}
	}
	for i, day := range slices.Sorted(maps.Keys(found)) {
		if i == maxPartNotes {
			return append(notes, fmt.Sprintf("%d later dates are holidays in only part of %s. Ask for a subdivision, or a shorter range.", len(found)-i, r.name))
		}
		notes = append(notes, fmt.Sprintf("%s (%s) is a holiday only in %s.", day, some(found[day].names, 2), some(found[day].places, maxPlaces)))
	}
	return notes
}

// some lists the first few of items, and counts the rest.
func some(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
