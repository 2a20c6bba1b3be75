package allsources

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/scholarly"
)

// isPreprint also knows one that its source calls an article in a preprint server.
func isPreprint(w scholarly.Work) bool {
	venue := scholarly.Fold(w.Venue)
	return w.Type == scholarly.TypePreprint || isArXivDOI(w) ||
		slices.ContainsFunc([]string{"arxiv", "biorxiv", "medrxiv", "chemrxiv", "ssrn", "researchsquare", "preprintsorg"}, func(server string) bool {
			return strings.HasPrefix(venue, server)
		})
}

// work fills each field from the first record that has it: a full record before
// an entry of a list of references, a published version before a preprint, and
// otherwise in the configured order.
func (g *group) work() scholarly.Work {
	late := func(r record) int {
		switch {
		case r.ReferenceText != "" || r.Title == "":
			return 2
		case isPreprint(r.Work):
			return 1
		}
		return 0
	}
	slices.SortStableFunc(g.records, func(a, b record) int { return cmp.Or(late(a)-late(b), a.order-b.order) })
	best := g.records[0].Work
	// The sources have made their text plain, and doing so again would take more out.
	w := scholarly.Work{Plain: true, ReferenceText: best.ReferenceText}
	for _, r := range g.records {
		fill(&w, r.Work)
		// A record without a type may be of the preprint too, unless it has a DOI of its own.
		published := !isPreprint(best) && (best.Type != "" || best.Venue != "" || best.DOI != "" && best.DOI != r.DOI || w.DOI != r.DOI && r.DOI != "")
		if !published || !isPreprint(r.Work) {
			fillPlace(&w, r.Work)
			fillDate(&w, r.Work)
		} else if w.Year == 0 {
			fillDate(&w, r.Work)
		}
		if !slices.Contains(w.Sources, r.source) {
			w.Sources = append(w.Sources, r.source)
		}
	}
	return w
}

// fill takes what holds for every version of a work.
func fill(w *scholarly.Work, from scholarly.Work) {
	if from.DOI != "" && (w.DOI == "" || isArXivDOI(*w) && !isArXivDOI(from)) {
		w.DOI, w.URL = from.DOI, from.URL
	}
	w.Title, w.Abstract = cmp.Or(w.Title, from.Title), cmp.Or(w.Abstract, from.Abstract)
	w.URL = cmp.Or(w.URL, from.URL)
	if w.OpenAccessURL == "" || strings.HasPrefix(w.OpenAccessURL, "https://arxiv.org/abs/") { // That may only follow from the id.
		w.OpenAccessURL = cmp.Or(from.OpenAccessURL, w.OpenAccessURL)
	}
	w.IDs = scholarly.IDs{
		ArXiv: cmp.Or(w.IDs.ArXiv, from.IDs.ArXiv), PMID: cmp.Or(w.IDs.PMID, from.IDs.PMID), PMCID: cmp.Or(w.IDs.PMCID, from.IDs.PMCID),
		OpenAlex: cmp.Or(w.IDs.OpenAlex, from.IDs.OpenAlex), S2: cmp.Or(w.IDs.S2, from.IDs.S2),
	}
	if len(w.Authors) == 0 {
		w.Authors, w.AuthorCount, w.AuthorNames = from.Authors, from.AuthorCount, from.AuthorNames
	} else if w.AuthorNames == nil && slices.Equal(w.Authors, from.Authors) {
		w.AuthorNames = from.AuthorNames
	}
	if citations(from) > citations(*w) {
		w.Citations = from.Citations
	}
	// A preprint is often withdrawn because the article has appeared.
	superseded := from.Withdrawn && isPreprint(from) && w.Type != "" && !isPreprint(*w)
	if from.Retracted != nil && (w.Retracted == nil || !*w.Retracted) && !superseded {
		w.Retracted, w.Withdrawn = from.Retracted, from.Withdrawn
	}
}

// fillPlace takes where a work appeared.
func fillPlace(w *scholarly.Work, from scholarly.Work) {
	w.Type, w.Venue, w.Series = cmp.Or(w.Type, from.Type), cmp.Or(w.Venue, from.Venue), cmp.Or(w.Series, from.Series)
	if w.Series != "" && scholarly.Fold(w.Venue) == scholarly.Fold(w.Series) { // One source knows that it is not the book.
		if w.Venue = from.Venue; scholarly.Fold(w.Venue) == scholarly.Fold(w.Series) {
			w.Venue = ""
		}
	}
	w.Volume, w.Issue, w.Pages = cmp.Or(w.Volume, from.Volume), cmp.Or(w.Issue, from.Issue), cmp.Or(w.Pages, from.Pages)
	w.ArticleNumber, w.VolumeYear = cmp.Or(w.ArticleNumber, from.ArticleNumber), cmp.Or(w.VolumeYear, from.VolumeYear)
	w.Publisher, w.Institution, w.Degree = cmp.Or(w.Publisher, from.Publisher), cmp.Or(w.Institution, from.Institution), cmp.Or(w.Degree, from.Degree)
	if w.Editors == nil {
		w.Editors = from.Editors
	}
}

// fillDate takes a date that is known to be more precise, or less often made up.
func fillDate(w *scholarly.Work, from scholarly.Work) {
	have, offered := certain(w.Published), certain(from.Published)
	sharper := len(offered) > len(have) && strings.HasPrefix(offered, have)
	sounder := have != w.Published && offered == from.Published && strings.HasPrefix(offered, have)
	switch {
	case w.Year == 0:
		w.Year, w.Published = from.Year, from.Published
	case sharper || sounder:
		w.Published = offered
	}
}

// certain drops the first of the month or year, which some sources write for a day that they lack.
func certain(date string) string {
	if len(date) != len("2006-01-02") || !strings.HasSuffix(date, "-01") {
		return date
	}
	return strings.TrimSuffix(strings.TrimSuffix(date, "-01"), "-01")
}
