package allsources

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

// crossoverTime is what finding a work's DOI may take of a call's time.
const crossoverTime = 4 * time.Second

// Citations keeps in its cursor the id that the sources were asked for, since their own cursors are bound to it.
func (s *source) Citations(ctx context.Context, r scholarly.Request, direction scholarly.Direction) (scholarly.Result, error) {
	id, position, resumed := strings.Cut(r.Cursor, "\n")
	if !resumed {
		id = s.sharedID(ctx, r.ID).String()
	}
	r.Cursor = position
	result, err := s.page(ctx, r, scholarly.CitationsCapability, func(ctx context.Context, provider string, a scholarly.Arguments) (scholarly.Result, error) {
		return sdk.CallSibling[scholarly.Result](ctx, scholarly.CitationsCapability, provider, scholarly.CitationArguments{
			ID: id, Direction: direction, Limit: a.Limit, Cursor: a.Cursor, Abstracts: a.Abstracts, BibTeX: a.BibTeX,
		})
	})
	if result.NextCursor != "" {
		result.NextCursor = id + "\n" + result.NextCursor
	}
	return result, err
}

// sharedID trades an id that only one source knows for one that they all do, if the work has one.
func (s *source) sharedID(ctx context.Context, id scholarly.ID) scholarly.ID {
	if id.OpenAlex == "" && id.S2 == "" || len(s.siblings(ctx, scholarly.CitationsCapability)) < 2 {
		return id
	}
	ctx, cancel := context.WithTimeout(ctx, crossoverTime)
	defer cancel()
	// If this fails, the source that the id belongs to can still answer.
	found, _ := s.Lookup(ctx, scholarly.Request{Arguments: scholarly.Arguments{Query: id.String(), Limit: 1, Abstracts: scholarly.AbstractsNone}, ID: id})
	for _, w := range found.Works {
		if id.Names(w) {
			return cmp.Or(scholarly.ParseID(cmp.Or(w.DOI, w.IDs.PMID, w.IDs.ArXiv)), id)
		}
	}
	return id
}
