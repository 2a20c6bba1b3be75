package pins_test

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/pins"
)

// Whatever a provider lists in turn, and even if a tool goes and returns, only
// the operator makes an action a query, or changes what is pinned.
func TestOnlyAcceptingRelaxes(t *testing.T) {
	listings := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]pins.Mark{{Digest: "1", Action: true}, {Digest: "2", Action: true}, {Digest: "3"}, {Digest: "4"}}))
	rapid.Check(t, func(t *rapid.T) {
		pinned, trusted := rapid.Bool().Draw(t, "pinned"), pins.Marks(listings.Draw(t, "first"))
		record, actions := pins.First(trusted), map[string]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"list": func(t *rapid.T) {
				listed := pins.Marks(listings.Draw(t, "listed"))
				next, changes := record.Observe(listed, pinned)
				if maps.Equal(listed, record.Seen) != (changes == nil) {
					t.Fatalf("from %v to %v, the changes are %v", record.Seen, listed, changes)
				}
				record = next
			},
			"accept": func(*rapid.T) {
				record, _ = record.Accept()
				trusted, actions = record.Seen, map[string]bool{}
			},
			"": func(t *rapid.T) {
				if pinned && !maps.Equal(record.Accepted, trusted) {
					t.Fatalf("%v is served, and %v was accepted", record.Accepted, trusted)
				}
				for name, mark := range record.Seen {
					if actions[name] = actions[name] || mark.Action; !pinned && (record.Accepted[name] == mark) != (actions[name] == mark.Action) {
						t.Fatalf("%s is listed as %v, and served as %v", name, mark, record.Accepted[name])
					}
				}
			},
		})
	})
}
