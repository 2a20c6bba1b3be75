package catalog

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Tool is a capability as one caller is shown it, on either transport.
type Tool struct {
	Name        string      `json:"name"`
	Title       string      `json:"title"`
	Description string      `json:"description"`
	Effect      call.Effect `json:"effect"`
	Providers   []string    `json:"providers"`
	// Input describes the arguments, with those that the host adds.
	Input *schema.Schema `json:"input_schema"`
	// Output describes {execution, result}.
	Output *schema.Schema `json:"output_schema"`

	// Of an action, by its authors' word.
	Destructive bool `json:"-"`
	Idempotent  bool `json:"-"`

	texts sync.Map // *Form to [][]byte
}

// Form is one way to write a tool as JSON.
type Form struct{ Render func(*Tool) []byte }

var inputAlone = &Form{Render: func(t *Tool) []byte { return t.Input.JSON() }}

// Text returns the tool in a form, rendered on first use. It comes in pieces,
// so that all forms can share the input schema, which is most of each.
func (t *Tool) Text(form *Form) [][]byte {
	if pieces, ok := t.texts.Load(form); ok {
		return pieces.([][]byte)
	}
	pieces := [][]byte{form.Render(t)}
	if form != inputAlone {
		input := t.Text(inputAlone)[0]
		if before, after, found := bytes.Cut(pieces[0], input); found {
			pieces = [][]byte{bytes.Clone(before), input, bytes.Clone(after)}
		}
	}
	t.texts.Store(form, pieces)
	return pieces
}

// Listing is all that one set of grants is shown. Callers with equal grants
// share it, and all share equal tools, so none of it may be changed.
type Listing struct {
	// Tools has, in name order, each capability with an offer that is granted and available.
	Tools []*Tool
	// Actions and Long say whether any of that kind is granted, available or not.
	Actions, Long bool
	// Providers has those of the tools, in configured order.
	Providers []string

	catalog *Catalog
	placed  []*Tool // as in the catalog's Capabilities, and nil for what is not shown
}

// List returns what grants are shown.
func (c *Catalog) List(grants access.Grants) *Listing {
	if listing, ok := c.listings.Load(grants.ID()); ok {
		return listing.(*Listing)
	}
	listing := &Listing{Tools: []*Tool{}, catalog: c, placed: make([]*Tool, len(c.Capabilities))}
	shown := map[*Provider]bool{}
	for i, capability := range c.Capabilities {
		var names []string
		for _, o := range capability.Granted(grants) {
			if o.Available {
				names, shown[o.Provider] = append(names, o.Provider.Name), true
			}
			listing.Actions = listing.Actions || o.Enabled && o.Policy.Effect == call.Action
			listing.Long = listing.Long || o.Enabled && o.Policy.Long
		}
		if names != nil {
			listing.placed[i] = capability.Tool(names)
			listing.Tools = append(listing.Tools, listing.placed[i])
		}
	}
	for _, p := range c.Providers {
		if shown[p] {
			listing.Providers = append(listing.Providers, p.Name)
		}
	}
	c.listings.Store(grants.ID(), listing)
	return listing
}

var idPattern = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,128}$`)

// There is no example of an id here, because models would copy it.
var (
	queryID = &schema.Schema{Type: schema.String, Pattern: idPattern, Description: "Optional. Your own id for this call, which makes sure that it runs at most once. " +
		"Use a new one for each call, and send the same one again only when no answer arrived."}
	actionID = &schema.Schema{Type: schema.String, Pattern: idPattern, Description: "Your own id for this action, which makes sure that it runs at most once. " +
		"Use a new one for each action. When no answer arrived, send the same one again."}
	repeatOf = &schema.Schema{Type: schema.String, Description: "Optional. Only when the user asks to do again what has already been done: " +
		"the id of the execution that possible_duplicate named."}
)

const (
	actsNote = "This tool changes something. If no answer arrives, send the same call again with the same invocation_id, never a new one. " +
		"After outcome_unknown, check whether it happened before you do anything else."
	approvalNote = "A person approves each call: after approval_required, wait and send the same call again."
)

// looksLike reports whether Tool has all the same to go by in other, which may be nil.
// Health is no part of that.
func (c *Capability) looksLike(other *Capability) bool {
	return other != nil && c.Title == other.Title && c.Description == other.Description && c.Effect == other.Effect &&
		slices.EqualFunc(c.Offers, other.Offers, func(a, b *Offer) bool {
			return a.Capability == b.Capability && a.Provider.Name == b.Provider.Name && a.Policy.Approval == b.Policy.Approval
		})
}

// Tool returns the capability with a choice of the named providers. With none,
// it names none.
func (c *Capability) Tool(providers []string) *Tool {
	key := strings.Join(providers, " ")
	if tool, ok := c.tools.Load(key); ok {
		return tool.(*Tool)
	}
	own, output := c.Contract.Shown()
	input := *own
	tool := &Tool{
		Name: c.Name, Title: c.Title, Description: c.Description, Effect: c.Effect, Providers: providers, Input: &input,
		Output: &schema.Schema{Type: schema.Object, Required: []string{"execution", "result"}, Properties: schema.Properties{
			{Name: "execution", Schema: successSchema()}, {Name: "result", Schema: output},
		}},
	}
	provider := &schema.Schema{Type: schema.String, Description: "Optional. The one provider to use. Leave it out to have each tried in turn until one answers."}
	for _, name := range providers {
		provider.Enum = append(provider.Enum, json.RawMessage(`"`+name+`"`))
	}
	added := schema.Properties{{Name: hosting.ProviderField, Schema: provider}, {Name: hosting.InvocationIDField, Schema: queryID}}
	has := func(trait func(*Offer) bool) bool { return slices.ContainsFunc(c.Offers, trait) }
	if c.Effect == call.Action {
		provider.Description = "Optional. The provider to use. Leave it out for the first that is free."
		added[1].Schema, input.Required = actionID, append(slices.Clip(input.Required), hosting.InvocationIDField)
		if input.Property(hosting.RepeatOfField) == nil {
			added = append(added, schema.Property{Name: hosting.RepeatOfField, Schema: repeatOf})
		}
		tool.Description = strings.TrimSpace(tool.Description + "\n\n" + actsNote)
		tool.Destructive = has(func(o *Offer) bool { return !o.Capability.Policy.Additive })
		tool.Idempotent = !has(func(o *Offer) bool { return !o.Capability.Policy.Idempotent })
	}
	if has(func(o *Offer) bool { return o.Policy.Approval && slices.Contains(providers, o.Provider.Name) }) {
		tool.Description = strings.TrimSpace(tool.Description + "\n\n" + approvalNote)
	}
	input.Properties = slices.Concat(input.Properties, added)
	for i, p := range input.Properties {
		if p.Schema.Description == "" { // Clients expect one, and the kit tells the author.
			described := *p.Schema
			described.Description = strings.ReplaceAll(p.Name, "_", " ")
			input.Properties[i].Schema = &described
		}
	}
	shared, _ := c.tools.LoadOrStore(key, tool)
	return shared.(*Tool)
}

// successSchema stands in every tool, where each word costs a model tokens. So
// it leaves out what only some executions have; clients allow fields that it lacks.
var successSchema = sync.OnceValue(func() *schema.Schema {
	s := SchemaOf[call.Execution]()
	s.Walk(func(_ string, s *schema.Schema) {
		rare := func(name string) bool {
			return slices.Contains([]string{"total_units", "effect", "approval_id", "progress", "partial", "resolution", "subject", "subject_issuer"}, name)
		}
		s.Properties = slices.DeleteFunc(s.Properties, func(p schema.Property) bool { return rare(p.Name) })
		s.Required = slices.DeleteFunc(s.Required, rare)
	})
	return s
})
