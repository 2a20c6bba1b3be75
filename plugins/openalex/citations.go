package openalex

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

// Citations filters by the work's own id, which the cursor carries to later pages.
func (s *source) Citations(ctx context.Context, r scholarly.Request, direction scholarly.Direction) (scholarly.Result, error) {
	own, cursor, _ := strings.Cut(r.Cursor, " ")
	if r.Cursor == "" {
		// Even an id of its own is looked up: one that is unknown or merged would give an empty list.
		item, found, err := s.fetch(ctx, r.ID, "id")
		if !found {
			return scholarly.Result{}, cmp.Or(err, sdk.NotCovered("OpenAlex has no work with this id; try another provider"))
		}
		own = item.ID
	}
	if own = scholarly.ParseID(own).OpenAlex; own == "" && r.Cursor != "" {
		return scholarly.Result{}, sdk.InvalidArgument("cursor", "cannot be read; leave it out to start again")
	} else if own == "" {
		return scholarly.Result{}, s.client.Unexpected("it is not a work")
	}
	// OpenAlex names its filters from the side of the works listed.
	filter, notes := "cites:", []string(nil)
	if direction == scholarly.DirectionReferences {
		filter, notes = "cited_by:", []string{"OpenAlex leaves out the references that it could not match to a work."}
	}
	r.Cursor = cursor
	result, err := s.list(ctx, r, url.Values{"filter": {filter + own}, "sort": {"cited_by_count:desc"}})
	if result.Notes = notes; result.NextCursor != "" {
		result.NextCursor = own + " " + result.NextCursor
	}
	return result, err
}
