package scholarly

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/caphost/caphost/sdk"
)

// A cursor is a digest of its provider, a digest of its query and position,
// and the position. The digests catch mistakes; they are no signature, so a
// source still treats a position as a client's text.
const digestSize = 4

func digest(parts ...any) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return sum[:digestSize:digestSize]
}

// queryDigest leaves out limit, abstracts and bibtex, which may change from
// page to page.
func queryDigest(a Arguments, position string) []byte {
	return digest(a.Query, a.Author, a.YearFrom, a.YearTo, a.OpenAccess, a.Sort, position)
}

func sealCursor(provider string, a Arguments, position string) string {
	sealed := append(digest(provider), queryDigest(a, position)...)
	return base64.RawURLEncoding.EncodeToString(append(sealed, position...))
}

func openCursor(provider string, a Arguments) (position string, err error) {
	if a.Cursor == "" {
		return "", nil
	}
	sealed, err := base64.RawURLEncoding.DecodeString(a.Cursor)
	rest, ours := bytes.CutPrefix(sealed, digest(provider))
	if !ours {
		// Another provider's cursors may have any form at all.
		return "", sdk.Declined("the cursor is not from %s; send next_cursor unchanged to the provider that gave it", provider)
	}
	if err != nil || len(rest) < digestSize || !bytes.HasPrefix(rest, queryDigest(a, string(rest[digestSize:]))) {
		return "", sdk.InvalidArgument("cursor", "was altered or belongs to another search; keep query, filters and sort as they were, or leave it out")
	}
	return string(rest[digestSize:]), nil
}

// Window is a page at a source that counts from an offset.
type Window struct {
	// Offset is how many works come before the page.
	Offset int
	// Size is how many to ask for.
	Size int

	depth int
}

// Window returns the page that r asks for, at a source that gives out only its
// first depth works.
func (r Request) Window(depth int) Window {
	offset, _ := strconv.Atoi(r.Cursor)
	offset = min(max(offset, 0), depth-1)
	return Window{offset, min(r.Limit, depth-offset), depth}
}

// Result makes the page's result, with a cursor if there is more and a note
// where the source's depth ends. It fails if the source sent no works though
// its total promises some, since that must not pass for the end.
func (w Window) Result(works []Work, total int) (Result, error) {
	result := Result{Works: works[:min(len(works), w.Size)], Total: &total}
	switch next := w.Offset + len(result.Works); {
	case next >= total:
	case len(works) == 0:
		return Result{}, &sdk.Error{Message: "the source sent an empty page before the end of its results; try again"}
	case next >= w.depth:
		result.Notes = []string{fmt.Sprintf("Only the first %d results can be reached; narrow the search for others.", w.depth)}
	default:
		result.NextCursor = strconv.Itoa(next)
	}
	return result, nil
}
