package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/caphost/caphost/sdk/protocol"
)

// Raw offers capabilities that are known only at run time, with JSON Schema and
// bytes in place of Go types.
//
// list runs after [Settings], and again after each [Setup.Relist]. It may take
// up to three minutes. If it fails at the start, the plugin is started again
// later; after that, the host keeps the last good listing. [InvalidArgument]
// names a setting at fault.
//
// run is as the function of a [Capability] or an [Action]. It is given the
// capability's Origin, and arguments that satisfy its Input. It returns a JSON
// object. In a tenant's own process it is called although list never is.
func Raw(list func(context.Context) (Listing, error), run func(ctx context.Context, origin string, arguments json.RawMessage) (json.RawMessage, error)) Part {
	return Part{func(s *server) error {
		if s.list != nil {
			return errors.New("it has Raw twice; merge them")
		}
		s.description.Lists, s.list, s.runRaw = true, list, run
		return nil
	}}
}

// Listing is a plugin's raw capabilities at one time. One that the host cannot
// serve is skipped, and costs the others nothing.
type Listing struct {
	// Capabilities may be empty.
	Capabilities []RawCapability
	// Shared holds schemas that any of them may refer to, as {"$ref":"shared:NAME"}.
	// A name is letters, digits and "_.-".
	Shared map[string]json.RawMessage
	// Skipped is shown to the operator by "caphost tools".
	Skipped []Skipped
	// Pinned keeps new and changed capabilities off until the operator accepts them.
	Pinned bool
}

// RawCapability is one capability of a [Listing].
type RawCapability struct {
	// Name is what clients call: 1 to 64 of a-z, 0-9, _ and -.
	Name string
	// Origin is the plugin's own name for it, such as "GET /orders". Empty is Name.
	Origin string
	// Title is for people. Empty derives one from Name.
	Title string
	// Description tells a model when to use it.
	Description string
	// Action says that it changes something; see [Action].
	Action bool
	// Input is the JSON Schema of an object, in any draft from 4 to 2020-12, which
	// is the default. The host checks arguments against it, and shows clients a
	// simpler form that all of them accept. No remote reference is fetched.
	Input json.RawMessage
	// Output may be nil. It only tells clients what to expect: a result that
	// differs is still delivered.
	Output json.RawMessage
	// Cosmetic names the arguments that only shape the result. The host takes
	// actions that differ in nothing else to be repeats of each other.
	Cosmetic []string
	// Policy is as for [Part.With].
	Policy Policy
}

// Skipped is something that could not become a capability.
type Skipped struct {
	// Origin is the plugin's own name for it.
	Origin string
	// Reason says what is wrong with it.
	Reason string
}

func (s *server) List(ctx context.Context, _ *protocol.ListRequest) (*protocol.ListResponse, error) {
	// The revision is read first, so that a change during list is not missed.
	response := &protocol.ListResponse{Revision: s.revision.Load(), Shared: map[string][]byte{}}
	var listing Listing
	if err := guard(func() (err error) {
		listing, err = s.list(s.outsideCall(ctx))
		return err
	}); err != nil {
		return &protocol.ListResponse{Failure: toFailure(err)}, nil
	}
	for _, c := range listing.Capabilities {
		if c.Title == "" {
			c.Title = title(c.Name)
		}
		described := &protocol.Capability{
			Name: wireText(c.Name), Origin: wireText(c.Origin), Title: wireText(c.Title), Description: wireText(c.Description),
			InputSchema: c.Input, OutputSchema: c.Output, Cosmetic: c.Cosmetic, Policy: c.Policy.describe(),
		}
		if c.Action {
			response.Actions = append(response.Actions, described)
		} else {
			response.Queries = append(response.Queries, described)
		}
	}
	for name, text := range listing.Shared {
		response.Shared[wireText(name)] = text
	}
	for _, skipped := range listing.Skipped {
		response.Skipped = append(response.Skipped, &protocol.Skipped{Origin: wireText(skipped.Origin), Reason: wireText(skipped.Reason)})
	}
	response.Pinned = listing.Pinned
	return response, nil
}

// wireText keeps bad UTF-8 in one string from failing a whole message.
func wireText(text string) string { return strings.ToValidUTF8(text, "?") }
