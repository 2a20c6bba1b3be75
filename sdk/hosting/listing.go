package hosting

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/caphost/caphost/sdk/hosting/foreign"
	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	// listTimeout leaves time to download a server before it is first started.
	listTimeout = 3 * time.Minute
	maxListed   = 10_000
	// Reading a largeListing, in bytes, leaves tens of megabytes that an idle host would keep for minutes.
	largeListing = 1 << 20

	// MaxTool is the most bytes in which a raw capability is shown. Of those,
	// hostsPart is left for the arguments, notes and envelope that the host adds.
	MaxTool        = 16 << 10
	hostsPart      = 3 << 10
	maxDescription = 3 << 10
	maxOutline     = 800
)

// Skipped is something that a plugin has, and that is not served.
type Skipped struct {
	Origin string `json:"origin"`
	Reason string `json:"reason"`
}

// Listing is what a Description has from the plugin's list of raw capabilities.
type Listing struct {
	Skipped []Skipped
	// Pinned says that new and changed capabilities wait for the operator.
	Pinned bool
	// Digest changes with anything in the listing. It is not stored.
	Digest string

	wire []byte // the ListResponse, in which form it is stored
}

// List asks a configured plugin for its raw capabilities, if it has any, and
// makes them part of its Description. A fault in its settings is a *SettingsError.
// After an error, the Description is as it was. Calls must not overlap.
func (p *Process) List(ctx context.Context) error { return p.ListAfter(ctx, nil) }

// ListAfter is List, and does not read again a listing that earlier has. That may be nil.
func (p *Process) ListAfter(ctx context.Context, earlier *Description) error {
	d := p.Description()
	if !d.Lists {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	r, err := p.provider.List(ctx, &protocol.ListRequest{}, grpc.MaxCallRecvMsgSize(protocol.MaxListing))
	if err != nil {
		return fmt.Errorf("it did not list its capabilities: %.1000s%s", p.child.log.clean(status.Convert(err).Message()), p.child.log.lastWords())
	}
	if r.GetFailure() != nil {
		return p.refusal(r.GetFailure(), "it could not list its capabilities: ")
	}
	if n := len(r.GetQueries()) + len(r.GetActions()); n > maxListed {
		return fmt.Errorf("it lists %d capabilities, and the limit is %d; have it offer fewer", n, maxListed)
	}
	revision := r.GetRevision()
	p.tidy(r)
	wire := marshal(r)
	if sum := digest(wire); d.Listing == nil || sum != d.Listing.Digest {
		var listed *Description
		if earlier != nil && earlier.Listing != nil && bytes.Equal(wire, earlier.Listing.wire) && len(d.described())+len(earlier.described()) == 0 {
			listed = new(*d)
			listed.Capabilities, listed.places, listed.Listing = earlier.Capabilities, earlier.places, new(*earlier.Listing)
		} else {
			verify(r)
			listed = d.withListing(r)
		}
		listed.Listing.Digest = sum
		p.Adopt(listed)
		if len(listed.Listing.wire) > largeListing {
			debug.FreeOSMemory()
		}
	}
	p.listed.Store(revision)
	return nil
}

func marshal(m proto.Message) []byte {
	wire, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m) // It came over the wire.
	return wire
}

func digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = hash.Write(part)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// tidy takes out what must not be shown, and what would make equal listings differ.
func (p *Process) tidy(r *protocol.ListResponse) {
	r.Revision = 0
	for _, c := range slices.Concat(r.GetQueries(), r.GetActions()) {
		c.Title = foreign.Shorten(c.GetTitle(), 200)
		if c.Origin = cmp.Or(c.GetOrigin(), c.GetName()); len(c.GetInputSchema()) == 0 {
			c.InputSchema = []byte("{}")
		}
	}
	for _, s := range r.GetSkipped() {
		s.Origin, s.Reason = p.clean(s.GetOrigin(), 300), p.clean(s.GetReason(), 1000)
	}
}

// each calls do for every capability of r, queries first, and returns what it gave for each.
// A long listing is cut into parts, which run at once, each with its own library.
func each[T any](r *protocol.ListResponse, do func(library *foreign.Library, c *protocol.Capability, action bool) (T, error)) ([]T, []error) {
	const leastPart, mostParts = 100, 4 // Each part reads again the shared schemas that it needs.
	all := slices.Concat(r.GetQueries(), r.GetActions())
	values, errs := make([]T, len(all)), make([]error, len(all))
	parts := min(len(all)/leastPart+1, runtime.GOMAXPROCS(0), mostParts)
	var running sync.WaitGroup
	for part := range parts {
		running.Go(func() {
			library := foreign.NewLibrary(r.GetShared())
			for i := range all {
				if i/leastPart%parts == part { // Neighbours share most, and actions cost more than queries.
					values[i], errs[i] = do(library, all[i], i >= len(r.GetQueries()))
				}
			}
		})
	}
	running.Wait()
	return values, errs
}

// verify moves to the skipped each capability whose arguments could not be checked.
func verify(r *protocol.ListResponse) {
	all, errs := each(r, func(library *foreign.Library, c *protocol.Capability, _ bool) (*protocol.Capability, error) {
		return c, library.Verify(c.GetInputSchema())
	})
	unusable := map[*protocol.Capability]bool{}
	for i, c := range all {
		if unusable[c] = errs[i] != nil; unusable[c] {
			r.Skipped = append(r.Skipped, &protocol.Skipped{Origin: c.GetOrigin(), Reason: fmt.Sprintf("the input schema: %.500v", errs[i])})
		}
	}
	drop := func(c *protocol.Capability) bool { return unusable[c] }
	r.Queries, r.Actions = slices.DeleteFunc(r.Queries, drop), slices.DeleteFunc(r.Actions, drop)
}

// withListing returns d with these raw capabilities in place of any that it had.
func (d *Description) withListing(r *protocol.ListResponse) *Description {
	next := *d
	next.Capabilities, next.Listing = d.described(), &Listing{Pinned: r.GetPinned(), wire: marshal(r)}
	taken := map[string]bool{}
	for _, c := range next.Capabilities {
		taken[c.Name] = true
	}
	read, errs := each(r, readRaw)
	for i, c := range read {
		err := errs[i]
		if err == nil && taken[c.Name] {
			err = fmt.Errorf("another capability is already named %s", c.Name)
		}
		if err != nil {
			next.Listing.Skipped = append(next.Listing.Skipped, Skipped{c.Origin, err.Error()})
			continue
		}
		next.Capabilities, taken[c.Name] = append(next.Capabilities, c), true
	}
	next.places = make(map[string]int, len(next.Capabilities))
	for i, c := range next.Capabilities {
		next.places[c.Name] = i
	}
	for _, s := range r.GetSkipped() {
		next.Listing.Skipped = append(next.Listing.Skipped, Skipped{s.GetOrigin(), s.GetReason()})
	}
	return &next
}

// described returns the capabilities that are not raw.
func (d *Description) described() []Capability {
	return slices.DeleteFunc(slices.Clone(d.Capabilities), func(c Capability) bool { return c.Raw() })
}

func readRaw(library *foreign.Library, r *protocol.Capability, action bool) (c Capability, err error) {
	c = Capability{
		Name: r.GetName(), Origin: r.GetOrigin(), Title: r.GetTitle(), Description: fit(r.GetDescription(), maxDescription), Action: action,
		Output: &schema.Schema{Type: schema.Object}, cosmetic: r.GetCosmetic(),
	}
	if !capabilityName.MatchString(c.Name) {
		return c, fmt.Errorf("its name %.80q does not match %s", c.Name, capabilityName)
	}
	if c.Policy, err = readPolicy(r.GetPolicy(), action); err != nil {
		return c, err
	}
	if outline := library.Outline(r.GetOutputSchema(), maxOutline); outline != "" {
		c.Output.Description = "Usually has: " + fit(outline, maxOutline)
	}
	room := MaxTool - hostsPart - quotedSize(c.Title) - quotedSize(c.Description) - quotedSize(c.Output.Description)
	// The operator may make a query an action, so repeat_of is kept free in both.
	if c.raw, err = library.Input(r.GetInputSchema(), room, ProviderField, InvocationIDField, RepeatOfField); err != nil {
		return c, fmt.Errorf("the input schema: %w", err)
	}
	c.Input = c.raw.Shown
	// It is stored, and a pinned tool must not seem changed because the host was upgraded.
	c.Digest = digest(fmt.Appendf(nil, "%q %v", []string{r.GetName(), r.GetOrigin(), r.GetTitle(), r.GetDescription(), string(r.GetInputSchema()), string(r.GetOutputSchema())},
		[]bool{action, c.Policy.Additive, c.Policy.Idempotent, c.Policy.Approval}))
	if bytes.Contains(r.GetInputSchema(), []byte(`"shared:`)) {
		c.Digest = digest([]byte(c.Digest), c.Input.JSON())
	}
	return c, nil
}

func quotedSize(text string) int {
	quoted, _ := json.Marshal(text)
	return len(quoted)
}

// fit shortens text until it has at most size bytes in JSON.
func fit(text string, size int) string {
	for keep := size; ; keep = keep * 7 / 8 {
		if text = foreign.Shorten(text, keep); quotedSize(text) <= size {
			return text
		}
	}
}

// storedDescription is a Description's JSON.
type storedDescription struct {
	Name         string         `json:"name"`
	Capabilities []Capability   `json:"capabilities"`
	Settings     *schema.Schema `json:"settings"`
	Credentials  []string       `json:"credentials,omitempty"`
	Listing      []byte         `json:"listing,omitempty"`
}

// MarshalJSON keeps what is needed while the plugin is down.
func (d *Description) MarshalJSON() ([]byte, error) {
	stored := storedDescription{Name: d.Name, Capabilities: d.described(), Settings: d.Settings, Credentials: d.Credentials}
	if d.Listing != nil {
		stored.Listing = d.Listing.wire
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (d *Description) UnmarshalJSON(text []byte) error {
	var stored storedDescription
	var r protocol.ListResponse
	if err := errors.Join(json.Unmarshal(text, &stored), proto.Unmarshal(stored.Listing, &r)); err != nil {
		return err
	}
	if *d = (Description{Name: stored.Name, Capabilities: stored.Capabilities, Settings: stored.Settings, Credentials: stored.Credentials}); stored.Listing != nil {
		*d = *d.withListing(&r)
	}
	return nil
}
