package semanticscholar

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

// citationDepth keeps the offset and limit together below 10,000.
const citationDepth = 9999

func (s *source) Citations(ctx context.Context, r scholarly.Request, direction scholarly.Direction) (scholarly.Result, error) {
	path, err := pathOf(r.ID)
	if err != nil {
		return scholarly.Result{}, err
	}
	route := "/citations"
	if direction == scholarly.DirectionReferences {
		route = "/references"
	}
	var reply struct {
		Offset scholarly.Count `json:"offset"`
		Next   scholarly.Count `json:"next"`
		About  *struct{}       `json:"citingPaperInfo"`
		Data   []struct {
			Citing record `json:"citingPaper"`
			Cited  record `json:"citedPaper"`
		} `json:"data"`
	}
	window := r.Window(citationDepth)
	response, err := s.get(ctx, path+route, url.Values{"offset": {strconv.Itoa(window.Offset)}, "limit": {strconv.Itoa(window.Size)}}, &reply)
	switch {
	case response.Status == http.StatusNotFound:
		return scholarly.Result{}, sdk.NotCovered("Semantic Scholar has no work with this id; try another provider")
	case pastTheEnd(response, window):
		return scholarly.Result{Notes: []string{"Semantic Scholar gives no more of this list."}}, nil
	case err != nil:
		return scholarly.Result{}, err
	case reply.Data == nil && reply.About != nil:
		return scholarly.Result{}, sdk.NotCovered("the publisher withholds this list from Semantic Scholar; try another provider")
	case reply.Data == nil && reply.Offset.N == nil:
		return scholarly.Result{}, s.client.Unexpected("it is not a list of works")
	}
	var works []scholarly.Work
	unmatched := 0
	for _, row := range reply.Data {
		item := row.Citing
		if direction == scholarly.DirectionReferences {
			item = row.Cited
		}
		w := item.work()
		if item.ID == "" {
			// This is whatever was read off the page, and may be a footer as well as a title.
			w = scholarly.Work{Plain: true, Year: w.Year, Authors: w.Authors, ReferenceText: strings.Trim(w.Title+". "+w.Venue, ". ")}
			if len(works) < window.Size {
				unmatched++
			}
		}
		works = append(works, w)
	}
	// There is no total; only next tells of more.
	known := window.Offset + len(works)
	if reply.Next.N != nil {
		known++
	}
	result, err := window.Result(works, known)
	if reply.Next.N != nil {
		result.Total = nil
	}
	if unmatched > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("Entries that match no known work, and have only a reference_text: %d.", unmatched))
	}
	return result, err
}
