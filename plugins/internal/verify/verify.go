// Package verify is the scholarly_verify capability: it checks references
// against what the providers of scholarly_search have.
//
// Start at [Part]. check.go takes one reference through the sources, source.go
// keeps to each source's pace, and match.go has the rules that say whether a
// work is the one that a reference means.
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

// Capability is the name that clients call.
const Capability = "scholarly_verify"

const description = "Checks whether up to 10 scholarly references are real, are cited with the right authors, year and id, and have " +
	"been retracted. Use it before citing anything from memory. It takes a list of references or the text of a BibTeX file."

const (
	maxReferences = 10
	// timeout is just within the host's default limit on a call.
	timeout = 28 * time.Second
	// margin is kept back from the sources, to answer in.
	margin = 500 * time.Millisecond
)

// Arguments are what a client sends.
type Arguments struct {
	References []Reference `json:"references,omitempty" max:"10" doc:"The references to check. Required unless bibtex is given."`
	BibTeX     string      `json:"bibtex,omitempty" max:"200000" doc:"In place of references: the text of a BibTeX file with up to 10 entries."`
}

// Reference is what someone claims about a work.
type Reference struct {
	Title   string   `json:"title,omitempty" max:"1000" doc:"The title. Required unless id is given."`
	Authors []string `json:"authors,omitempty" max:"100" doc:"The authors, or the first few, one name an item."`
	Year    int      `json:"year,omitempty" min:"1000" max:"2999" doc:"The year of publication."`
	ID      string   `json:"id,omitempty" max:"500" doc:"A DOI, or an arXiv, PubMed, PMC, OpenAlex or Semantic Scholar id, bare or as a URL."`

	key string // of its BibTeX entry
}

// Verdict is what became of a reference.
type Verdict string

// The verdicts.
const (
	Verified  Verdict = "verified"
	Mismatch  Verdict = "mismatch"
	Retracted Verdict = "retracted"
	NotFound  Verdict = "not_found"
	Unchecked Verdict = "unchecked"
)

// Report is the capability's result.
type Report struct {
	Results []Result `json:"results" doc:"One for each reference, in the same order."`
}

// Result is the finding about one reference.
type Result struct {
	Key          string                   `json:"key,omitempty" doc:"The key of the BibTeX entry."`
	Verdict      Verdict                  `json:"verdict" enum:"verified,mismatch,retracted,not_found,unchecked" doc:"verified: a source has it. mismatch: the id is another work's, or the authors or year are wrong. retracted: it is real, and retracted or withdrawn. not_found: no source asked has it, which is no proof. unchecked: a source that might have it did not answer."`
	Work         *scholarly.Work          `json:"work,omitempty" doc:"The work that was found. With unchecked, the nearest so far."`
	Differences  []Difference             `json:"differences,omitempty" doc:"Where the reference and the work differ. With verified these are slips, such as a misspelt word."`
	Note         string                   `json:"note,omitempty" doc:"Why the verdict is what it is, or what to do next."`
	SourceStatus []scholarly.SourceStatus `json:"source_status,omitempty" doc:"The sources that were asked, and how each one fared."`
}

// Difference is one field in which a reference and a work disagree.
type Difference struct {
	Field string `json:"field" doc:"title, authors, year or id."`
	Given string `json:"given" doc:"What the reference says."`
	Found string `json:"found" doc:"What the source says."`
}

// Part returns the capability. The operator must let its plugin call the providers of scholarly_search.
func Part() sdk.Part {
	example := Arguments{References: []Reference{{Title: "Deep learning", Authors: []string{"Y. LeCun", "et al."}, Year: 2015, ID: "10.1038/nature14539"}}}
	return sdk.Capability(Capability, description, func(ctx context.Context, a Arguments) (Report, error) {
		return run(ctx, a, sdk.Siblings(ctx, scholarly.Capability), func(ctx context.Context, provider string, a scholarly.Arguments) (scholarly.Result, error) {
			return sdk.CallSibling[scholarly.Result](ctx, scholarly.Capability, provider, a)
		})
	}, example).With(sdk.Policy{Timeout: timeout}).Calling(scholarly.Capability)
}

func run(ctx context.Context, a Arguments, providers []string, call searcher) (Report, error) {
	references, err := a.references()
	if err != nil {
		return Report{}, err
	}
	if len(providers) == 0 {
		return Report{}, sdk.NotCovered(`there is no source that it may ask; have the operator check your grants, and that "calls" has "%s/*"`, scholarly.Capability)
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(margin, time.Until(deadline)/5)))
		defer cancel()
	}
	sources := make([]*source, len(providers))
	for i, name := range providers {
		sources[i] = newSource(name, call)
	}
	results := make([]Result, len(references))
	var wg sync.WaitGroup
	for i, ref := range references {
		wg.Go(func() {
			results[i] = check(ctx, ref, sources)
			if results[i].Key = ref.key; results[i].Work != nil {
				// Whoever sent BibTeX can use the source's entry. The split names only repeat the authors.
				if results[i].Work.AuthorNames = nil; a.BibTeX == "" {
					results[i].Work.BibTeX = ""
				}
			}
		})
	}
	wg.Wait()
	return Report{results}, nil
}

// references returns them with their TeX resolved.
func (a Arguments) references() ([]Reference, error) {
	switch hasFile := strings.TrimSpace(a.BibTeX) != ""; {
	case hasFile && len(a.References) > 0:
		return nil, sdk.InvalidArgument("bibtex", "cannot be sent together with references")
	case hasFile:
		return readBibTeX(a.BibTeX)
	case len(a.References) == 0:
		return nil, sdk.InvalidArgument("references", "must have a reference in it, unless there is bibtex")
	}
	references := slices.Clone(a.References)
	for i, ref := range references {
		ref.Title, ref.ID, ref.Authors = untex(ref.Title), strings.TrimSpace(ref.ID), nil
		for _, name := range references[i].Authors {
			if ref.Authors = append(ref.Authors, untex(name)); len(name) > maxName {
				return nil, sdk.InvalidArgument(fmt.Sprintf("references[%d].authors", i), "must have one name an item, of at most %d bytes", maxName)
			}
		}
		if ref.ID == "" && scholarly.Fold(ref.Title) == "" {
			return nil, sdk.InvalidArgument(fmt.Sprintf("references[%d]", i), "must have a title or an id")
		}
		references[i] = ref
	}
	return references, nil
}
