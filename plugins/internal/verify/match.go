package verify

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk/scholarly"
)

// match is how a work compares with a reference.
type match struct {
	work        scholarly.Work
	title       likeness
	differences []Difference

	wrongAuthors, wrongYear bool
	// namesake means that the title is shared, and no author is.
	namesake bool
}

func (m match) agrees() bool { return m.title < similarTitle && !m.wrongAuthors && !m.wrongYear }

// better orders the works that have a reference's title. A retracted one goes before its
// equals, and a withdrawn one, which is often a duplicate, after them.
func (m match) better(other match) bool {
	flaws := func(m match) []int {
		count := func(flaw bool) int {
			if flaw {
				return 1
			}
			return 0
		}
		standing := m.work.Retracted == nil || !*m.work.Retracted
		return []int{count(m.namesake), count(m.title == similarTitle), count(m.wrongAuthors), count(m.wrongYear), int(m.title), count(m.work.Withdrawn), count(standing), len(m.differences)}
	}
	return slices.Compare(flaws(m), flaws(other)) < 0
}

// compare applies the rules that docs/en-US/scholarly-citations.md states. What
// either side lacks is no difference. byID says that the work has the reference's id.
func compare(ref Reference, w scholarly.Work, byID bool) match {
	m := match{work: w}
	people := compareAuthors(ref.Authors, w)
	if !byID || scholarly.Fold(ref.Title) != "" && w.Title != "" {
		m.title = compareTitles(ref.Title, untex(w.Title))
	}
	if !byID && !isEnough(m.title, people, ref, w) {
		m.title = otherTitle
	}
	// Some sources drop subtitles, so one that only the reference has is no mismatch. But nothing confirms it.
	if m.title > mainTitle || m.title == mainTitle && isMainTitle(titleWords(untex(w.Title)), ref.Title) {
		m.differences = append(m.differences, Difference{"title", ref.Title, w.Title})
	}
	m.wrongAuthors, m.namesake = people.missing > 0, !byID && people.found == 0 && people.missing > 0
	if m.wrongAuthors || people.misspelt > 0 {
		m.differences = append(m.differences, Difference{"authors", strings.Join(ref.Authors, "; "), strings.Join(w.Authors, "; ")})
	}
	if m.wrongYear = !yearAgrees(ref, w); m.wrongYear {
		m.differences = append(m.differences, Difference{"year", strconv.Itoa(ref.Year), strconv.Itoa(cmp.Or(w.VolumeYear, w.Year))})
	}
	return m
}

// isEnough reports whether a title that is so alike makes w the work that ref means.
// The less alike or the more common it is, the more other evidence it needs.
func isEnough(title likeness, people tally, ref Reference, w scholarly.Work) bool {
	short := min(len(titleWords(ref.Title)), len(titleWords(w.Title))) <= shortTitle
	switch {
	case title == similarTitle:
		return people.sameFirst && yearAgrees(ref, w)
	case people.found > 0:
		return true
	case isHeading(w.Title) || isHeading(ref.Title):
		return title == sameTitle && people.missing == 0 && ref.Year == w.Year
	case people.missing > 0:
		return title == sameTitle || !short && title <= partOfTitle
	}
	return !short || title <= mainTitle
}

func yearAgrees(ref Reference, w scholarly.Work) bool {
	if ref.Year == 0 || w.Year == 0 || ref.Year == w.Year || ref.Year == w.VolumeYear {
		return true
	}
	hasPreprint := w.Type == scholarly.TypePreprint || w.IDs.ArXiv != ""
	return hasPreprint && (ref.Year == w.Year-1 || ref.Year == w.Year+1)
}
