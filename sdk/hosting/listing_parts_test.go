package hosting

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/sdk/protocol"
)

// The listing is long enough to be read in parts, and for each part's compiler to be replaced.
func TestALongListingKeepsItsOrderAndSkipsOnlyWhatIsBroken(t *testing.T) {
	r := &protocol.ListResponse{Shared: map[string][]byte{"good": []byte(`{"type":"string"}`), "bad": []byte(`{"type":"text"}`)}}
	var want, wantSkipped []string
	for i := range 900 {
		name, shared, action := fmt.Sprint("tool_", i), "good", i >= 450
		if i%97 == 0 {
			shared, wantSkipped = "bad", append(wantSkipped, name)
		} else {
			want = append(want, fmt.Sprint(name, action, " string"))
		}
		c := &protocol.Capability{Name: name, Origin: name, InputSchema: fmt.Appendf(nil, `{"$comment":%q,"properties":{"a":{"$ref":"shared:%s"}}}`, strings.Repeat("x", 2000), shared)}
		if action {
			r.Actions = append(r.Actions, c)
		} else {
			r.Queries = append(r.Queries, c)
		}
	}
	verify(r)
	d := new(Description).withListing(r)
	var got, skipped []string
	for _, c := range d.Capabilities {
		got = append(got, fmt.Sprint(d.Capability(c.Name).Origin, c.Action, " ", c.Input.Property("a").Type))
	}
	for _, s := range d.Listing.Skipped {
		skipped = append(skipped, s.Origin)
	}
	if !slices.Equal(got, want) || !slices.Equal(skipped, wantSkipped) {
		t.Errorf("it serves %v, and skips %v", got, skipped)
	}
}
