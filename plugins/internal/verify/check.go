package verify

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

const (
	succeeded = "succeeded"
	// candidates is how many of a source's best matches for a title are compared.
	candidates = 20
	// A title of up to shortTitle words may be shared by more works than that.
	shortTitle = 4
	maxQuery   = 400
)

// inquiry is what has been learnt about one reference.
type inquiry struct {
	Reference
	sources  []*source
	statuses []scholarly.SourceStatus
	// silent are the sources that might have had it, and did not say.
	silent []string
}

// check asks for the reference's id, and then for its title, until a source settles it.
func check(ctx context.Context, ref Reference, sources []*source) Result {
	q := &inquiry{Reference: ref, sources: sources}
	result := q.judge(ctx)
	if result.SourceStatus = q.statuses; result.Verdict == Unchecked && q.silent != nil {
		result.Note = "No answer from " + strings.Join(q.silent, ", ") + "; send this reference again later."
	}
	return result
}

func (q *inquiry) judge(ctx context.Context) Result {
	id, titled := scholarly.ParseID(q.ID), scholarly.Fold(q.Title) != ""
	if id != (scholarly.ID{}) {
		if work, found := q.lookUp(ctx, id); found {
			m := compare(q.Reference, work, true)
			if m.title == otherTitle {
				return Result{Verdict: Mismatch, Work: &work, Differences: m.differences, Note: "The id belongs to another work. Send the reference without it to look for its title."}
			}
			return m.result()
		}
	}
	idUnsure := q.silent != nil
	var best *match
	if titled {
		best = q.search(ctx)
	}
	switch {
	case best == nil && q.silent != nil:
		return Result{Verdict: Unchecked}
	case !titled && id == (scholarly.ID{}):
		return Result{Verdict: Unchecked, Note: "It has no title, and no id that can be read."}
	case best == nil && titled && !slices.ContainsFunc(q.statuses, func(s scholarly.SourceStatus) bool { return s.Status == succeeded }):
		return Result{Verdict: Unchecked, Note: "No source could search for this title."}
	case best == nil:
		var names []string
		for _, s := range q.statuses {
			names = append(names, s.Source)
		}
		return Result{Verdict: NotFound, Note: "Not found at " + strings.Join(names, ", ") + ". That is no proof that it does not exist."}
	}
	result, unsure := best.result(), !best.agrees() && q.silent != nil
	switch {
	case q.ID == "" || id.Names(best.work):
	case isbn().MatchString(q.ID), id == (scholarly.ID{}) && isForeignPage(q.ID): // No PMID has ten digits yet.
		result.Note = "The id was not checked, since no source looks up an ISBN or a web page."
	default:
		found := cmp.Or(best.work.DOI, best.work.URL)
		result.Differences = append(result.Differences, Difference{"id", q.ID, found})
		if result.Verdict != Retracted {
			result.Verdict, result.Note, unsure = Mismatch, "The title was found, but no source knows this id.", unsure || idUnsure
		}
	}
	if unsure && result.Verdict == Mismatch { // The silent source may have another work of this title, or this id.
		result.Verdict = Unchecked
	}
	return result
}

var (
	isbn   = lazy(`^(?i)(?:isbn|(?:97[89][ -]?)?(?:\d[ -]?){9}[\dx]$)`)
	page   = lazy(`^(?i)(?:https?://|www\.)`)
	idSite = lazy(`(?i)\b(?:doi|arxiv)\.org/`)
)

// isForeignPage tells an address that no source is asked for from a malformed id.
func isForeignPage(id string) bool { return page().MatchString(id) && !idSite().MatchString(id) }

// inTurn yields the sources in their configured order, but a slow one after the others.
func (q *inquiry) inTurn() iter.Seq[*source] {
	return func(yield func(*source) bool) {
		var later []*source
		for _, s := range q.sources {
			if s.slow.Load() {
				later = append(later, s)
			} else if !yield(s) {
				return
			}
		}
		slices.Values(later)(yield)
	}
}

func (q *inquiry) lookUp(ctx context.Context, id scholarly.ID) (scholarly.Work, bool) {
	for s := range q.inTurn() {
		result := q.ask(ctx, s, scholarly.Arguments{Query: id.String()})
		if i := slices.IndexFunc(result.Works, id.Names); i >= 0 {
			return result.Works[i], true
		}
		// A source follows an id that was merged into another. An earlier
		// plugin searches for a kind of id that it does not know, as words.
		if id.PMCID == "" && id.S2 == "" && len(result.Works) == 1 && result.NextCursor == "" && (id.OpenAlex == "" || result.Works[0].IDs.OpenAlex != "") {
			return result.Works[0], true
		}
	}
	return scholarly.Work{}, false
}

// search returns the best of the works that have the reference's title, or nil.
func (q *inquiry) search(ctx context.Context) (best *match) {
	consider := func(result scholarly.Result) (settled bool) {
		for _, work := range result.Works {
			if m := compare(q.Reference, work, false); m.title != otherTitle && (best == nil || m.better(*best)) {
				best = &m
			}
		}
		return best != nil && best.agrees()
	}
	a := scholarly.Arguments{Query: clip(q.Title, maxQuery), Limit: candidates}
	for s := range q.inTurn() {
		result := q.ask(ctx, s, a)
		if consider(result) {
			break
		}
		if people := namedAuthors(q.Authors); result.NextCursor != "" && len(titleWords(q.Title)) <= shortTitle && people != nil {
			narrowed := a
			if narrowed.Author = clip(people[0], maxName/2); consider(q.ask(ctx, s, narrowed)) {
				break
			}
		}
	}
	return best
}

// clip shortens text to size bytes, between words if it can.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	if space := strings.LastIndexByte(text[:size+1], ' '); space > size/2 {
		size = space
	}
	return strings.ToValidUTF8(text[:size], "")
}

// ask notes how the source fared. Of its answers to several questions, a failure is what counts.
func (q *inquiry) ask(ctx context.Context, s *source, a scholarly.Arguments) scholarly.Result {
	a.Abstracts, a.BibTeX = scholarly.AbstractsNone, true // That brings the volume's year.
	result, failure := s.ask(ctx, a)
	i := slices.IndexFunc(q.statuses, func(status scholarly.SourceStatus) bool { return status.Source == s.name })
	if i < 0 {
		i, q.statuses = len(q.statuses), append(q.statuses, scholarly.SourceStatus{Source: s.name, Status: string(sdk.KindNotCovered)})
	}
	switch status := &q.statuses[i]; {
	case slices.Contains(q.silent, s.name):
	case failure == nil:
		status.Status = succeeded
	case failure.Kind != sdk.KindNotCovered:
		status.Status, status.RetryAfterSeconds = string(failure.Kind), int((failure.RetryAfter+time.Second-1)/time.Second)
		q.silent = append(q.silent, s.name)
	}
	return result
}

func (m match) result() Result {
	result := Result{Verdict: Verified, Work: &m.work, Differences: m.differences}
	switch {
	case m.work.Retracted != nil && *m.work.Retracted && !m.namesake && m.title < similarTitle:
		result.Verdict = Retracted
	case !m.agrees():
		result.Verdict = Mismatch
	case m.work.Title == "":
		result.Note = fmt.Sprintf("%s has no title for this id, so none was compared.", strings.Join(m.work.Sources, ", "))
	}
	return result
}
