// Package allsources provides scholarly_search and scholarly_citations by asking
// its siblings at once, through the host, and merging what they find. It also
// serves the scholarly_verify of package verify.
//
// It keeps nothing between calls. Its cursor holds the page that each source
// is on, and the keys of every work already returned. A source stays on its
// page until all the works there have been returned, so none is lost; asking
// for that page again is usually a hit in the host's cache.
package allsources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/plugins/internal/verify"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

const (
	// timeout is a little above the bundled sources' own.
	timeout = 14 * time.Second
	// margin is kept back from the children, to merge and answer in.
	margin = 500 * time.Millisecond
	// maxWorks bounds the cursor, which grows with each work returned.
	maxWorks  = 500
	maxLimit  = 50
	succeeded = "succeeded"
)

// Plugin returns the provider. The operator must let it call its siblings.
func Plugin() sdk.Plugin {
	s := &source{siblings: sdk.Siblings, call: sdk.CallSibling[scholarly.Result, scholarly.Arguments]}
	return sdk.New("all-sources", sdk.Settings(s.configure),
		scholarly.Provide(s,
			scholarly.Arguments{Query: "protein structure prediction", Limit: 5},
			scholarly.Arguments{Query: "10.1038/nature14539", BibTeX: true},
		).Calling(scholarly.Capability),
		scholarly.ProvideCitations(s, scholarly.CitationArguments{ID: "10.1038/nature14539", Limit: 5}).Calling(scholarly.CitationsCapability),
		verify.Part(),
	)
}

type source struct {
	name     string
	siblings func(ctx context.Context, capability string) []string
	call     func(ctx context.Context, capability, provider string, a scholarly.Arguments) (scholarly.Result, error)
}

func (s *source) configure(_ context.Context, setup sdk.Setup, _ struct{}) (sdk.Limits, error) {
	s.name = setup.Name
	return sdk.Limits{Timeout: timeout, Free: true}, nil
}

func (s *source) Name() string { return s.name }

// Lookup needs nothing of its own: each source sees that the query is an id.
func (s *source) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	return s.Search(ctx, r)
}

// answer is what one source said.
type answer struct {
	place
	scholarly.Result
	err *sdk.Error
}

func (s *source) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	return s.page(ctx, r, scholarly.Capability, func(ctx context.Context, provider string, a scholarly.Arguments) (scholarly.Result, error) {
		result, err := s.call(ctx, scholarly.Capability, provider, a)
		if err != nil || r.ID.PMCID+r.ID.OpenAlex+r.ID.S2 == "" {
			return result, err
		}
		// An earlier plugin searches for these ids as words. OpenAlex follows one that was merged into another.
		i := slices.IndexFunc(result.Works, func(w scholarly.Work) bool {
			return r.ID.Names(w) || r.ID.OpenAlex != "" && w.IDs.OpenAlex != "" && len(result.Works) == 1
		})
		if i >= 0 {
			result.Works = result.Works[i : i+1]
		} else if len(result.Works) > 0 { // With none, the filters may have refused the work.
			return scholarly.Result{}, sdk.NotCovered("no work has this id")
		}
		return result, nil
	})
}

// asker asks one source for a page.
type asker func(ctx context.Context, provider string, a scholarly.Arguments) (scholarly.Result, error)

// page merges the next page of what a capability's other providers have.
func (s *source) page(ctx context.Context, r scholarly.Request, capability string, call asker) (scholarly.Result, error) {
	at, err := resume(r.Cursor, s.siblings(ctx, capability))
	if err != nil {
		return scholarly.Result{}, err
	}
	if len(at.places) == 0 {
		return scholarly.Result{}, sdk.NotCovered(`%s has no source that it may ask; name another provider, or have the operator check your grants, and that "calls" has "%s/*"`, s.name, capability)
	}
	answers := ask(ctx, r, at.places, call)
	if !slices.ContainsFunc(answers, func(a answer) bool { return a.err == nil }) {
		return scholarly.Result{}, allFailed(answers, capability)
	}

	groups := merge(at.returned, answers)
	var fresh []*group
	for _, g := range groups {
		if !g.returned {
			fresh = append(fresh, g)
		}
	}
	slices.SortStableFunc(fresh, func(a, b *group) int { return cmp.Compare(b.score(), a.score()) })
	var result scholarly.Result
	for _, g := range fresh[:min(len(fresh), r.Limit)] {
		g.returned = true
		result.Works = append(result.Works, g.work())
	}
	order(result.Works, r.Sort)

	result.SourceStatus, result.Notes = report(answers)
	if next, more := advance(answers, groups); more {
		if r.Sort != scholarly.SortRelevance {
			result.Notes = append(result.Notes, "Each page takes the leading works of every source, so the order holds within a page only.")
		}
		if len(next.returned) < maxWorks {
			result.NextCursor = next.encode()
		} else {
			result.Notes = append(result.Notes, fmt.Sprintf("A merged list ends after %d works; narrow the search, or name one provider.", maxWorks))
		}
	}
	return result, nil
}

// ask makes one call to each source, and waits until shortly before the deadline.
func ask(ctx context.Context, r scholarly.Request, places []place, call asker) []answer {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(margin, time.Until(deadline)/5)))
		defer cancel()
	}
	// Looking past the limit finds works that several sources rank lower down.
	r.Limit = min(2*r.Limit, maxLimit)
	if r.Abstracts == scholarly.AbstractsSnippet {
		r.Abstracts = scholarly.AbstractsFull // Only the merged page knows how much room there is.
	}
	answers := make([]answer, len(places))
	var wg sync.WaitGroup
	for i, p := range places {
		wg.Go(func() {
			arguments := r.Arguments
			arguments.Cursor = p.cursor
			result, err := call(ctx, p.source, arguments)
			if err == nil {
				answers[i] = answer{place: p, Result: result}
				return
			}
			failure, ok := errors.AsType[*sdk.Error](err)
			if !ok {
				failure = &sdk.Error{Kind: sdk.KindFailed}
			}
			answers[i] = answer{place: p, err: failure}
		})
	}
	wg.Wait()
	return answers
}

// declined reports whether asking again would be of no use.
func (a answer) declined() bool {
	return a.err != nil && (a.err.Kind == sdk.KindNotCovered || a.err.Kind == sdk.KindInvalidArgument)
}

// order sorts a page that was chosen by rank. Choosing by date or citations
// instead would let the source with the loosest matching fill every page.
func order(works []scholarly.Work, by scholarly.Sort) {
	slices.SortStableFunc(works, func(a, b scholarly.Work) int {
		switch by {
		case scholarly.SortNewest:
			return strings.Compare(b.Published, a.Published)
		case scholarly.SortCitations:
			return cmp.Compare(citations(b), citations(a))
		default:
			return 0
		}
	})
}

func citations(w scholarly.Work) int {
	if w.Citations == nil {
		return -1
	}
	return *w.Citations
}

func report(answers []answer) (statuses []scholarly.SourceStatus, notes []string) {
	var missing, said []string
	saidBy := map[string][]string{}
	for _, a := range answers {
		status := scholarly.SourceStatus{Source: a.source, Status: succeeded, Total: a.Total}
		if a.err != nil {
			status.Status, status.RetryAfterSeconds = string(a.err.Kind), int((a.err.RetryAfter+time.Second-1)/time.Second)
			if !a.declined() {
				missing = append(missing, a.source)
			}
		}
		statuses = append(statuses, status)
		for _, note := range a.Notes {
			if saidBy[note] == nil {
				said = append(said, note)
			}
			saidBy[note] = append(saidBy[note], a.source)
		}
	}
	if missing != nil {
		notes = append(notes, "Works may be missing: no answer from "+strings.Join(missing, ", ")+".")
	}
	for _, note := range said {
		notes = append(notes, strings.Join(saidBy[note], ", ")+": "+note)
	}
	return statuses, notes
}

// allFailed is the error when no source succeeded. Those that did not decline
// decide its kind, if they agree.
func allFailed(answers []answer, capability string) error {
	failure := &sdk.Error{Kind: sdk.KindNotCovered}
	var outcomes []string
	for _, a := range answers {
		outcomes = append(outcomes, a.source+": "+string(a.err.Kind))
		switch {
		case a.declined():
		case failure.Kind == sdk.KindNotCovered:
			failure.Kind, failure.RetryAfter = a.err.Kind, a.err.RetryAfter
		case failure.Kind == a.err.Kind:
			failure.RetryAfter = min(failure.RetryAfter, a.err.RetryAfter)
		default:
			failure.Kind, failure.RetryAfter = sdk.KindFailed, 0
		}
	}
	failure.Message = "no source answered (" + strings.Join(outcomes, ", ") + "); try again later"
	if failure.Kind == sdk.KindNotCovered {
		failure.Message = "no source has this id or can apply these filters; search for the title, or leave out a filter"
		if capability == scholarly.CitationsCapability {
			failure.Message = "no source has this list: the id is unknown to them, or its publisher withholds the references"
		}
	}
	return failure
}
