package hosting

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/caphost/caphost/sdk/hosting/foreign"
	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
)

// The arguments that the host adds: two to every capability, and one to actions.
const (
	ProviderField     = "provider"
	InvocationIDField = "invocation_id"
	RepeatOfField     = "repeat_of"
)

// Description is what a plugin says of itself, checked against the host's
// rules. It is immutable. What clients are shown survives a round trip through JSON.
type Description struct {
	Name         string
	Capabilities []Capability
	Settings     *schema.Schema
	// PathSettings name files, and CommandSettings programs.
	PathSettings, CommandSettings []string
	// Lists says that it has raw capabilities. Listing is nil until it has listed them.
	Lists   bool
	Listing *Listing

	// These are known once it is configured: the credentials that a tenant
	// needs, and whether it asks for a process for each tenant.
	Credentials []string
	PerTenant   bool

	// places spares a call the search through a long listing.
	places map[string]int
}

// Capability is one plugin's version of a capability's contract.
type Capability struct {
	Name        string            `json:"name"`
	Title       string            `json:"title"`
	Description string            `json:"description"`
	Input       *schema.Schema    `json:"input"`
	Output      *schema.Schema    `json:"output"`
	Examples    []json.RawMessage `json:"-"`
	// Action is whether the plugin says that it changes something.
	Action bool   `json:"action,omitempty"`
	Policy Policy `json:"policy,omitzero"`
	// Calls are the capabilities whose other providers it needs to call.
	Calls []string `json:"calls,omitempty"`

	// Only a raw capability has these: the plugin's own name for it, and what
	// changes with anything that it says of it. Its Input and Output are only shown.
	Origin   string `json:"-"`
	Digest   string `json:"-"`
	raw      *foreign.Input
	cosmetic []string
}

// Raw reports whether the capability comes from a listing.
func (c *Capability) Raw() bool { return c.raw != nil }

// DescriptionError is from a plugin that started, but whose capabilities or
// settings break the host's rules.
type DescriptionError struct{ error }

// Whole reports whether d has all of the plugin's capabilities. d may be nil.
func (d *Description) Whole() bool { return d != nil && (!d.Lists || d.Listing != nil) }

// Capability returns the named capability, or nil.
func (d *Description) Capability(name string) *Capability {
	if i := d.places[name]; i < len(d.Capabilities) && d.Capabilities[i].Name == name {
		return &d.Capabilities[i]
	}
	for i := range d.Capabilities {
		if c := &d.Capabilities[i]; c.Name == name {
			return c
		}
	}
	return nil
}

var capabilityName = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

func readDescription(r *protocol.DescribeResponse) (*Description, error) {
	d := &Description{
		Name: r.GetName(), Settings: &schema.Schema{Type: schema.Object},
		Lists: r.GetLists(), PathSettings: r.GetPathSettings(), CommandSettings: r.GetCommandSettings(),
	}
	var faults []error
	if len(r.GetSettingsSchema()) > 0 {
		settings, err := schema.Parse(r.GetSettingsSchema())
		if err != nil {
			return nil, fmt.Errorf("the settings schema: %w", err)
		}
		d.Settings = settings
	}
	d.Settings.Additional = schema.Additional{Refused: true}
	all := slices.Concat(r.GetCapabilities(), r.GetActions())
	if len(all) == 0 && !d.Lists {
		faults = append(faults, errors.New("it describes no capability; add one"))
	}
	seen := map[string]bool{}
	for i, described := range all {
		c, err := readCapability(described, i >= len(r.GetCapabilities()))
		if err == nil && seen[c.Name] {
			err = errors.New("it is described twice; rename one")
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("capability %.80q: %w", described.GetName(), err))
		}
		seen[c.Name] = true
		d.Capabilities = append(d.Capabilities, c)
	}
	return d, errors.Join(faults...)
}

func readCapability(r *protocol.Capability, action bool) (c Capability, err error) {
	c = Capability{Name: r.GetName(), Title: r.GetTitle(), Description: r.GetDescription(), Action: action, Calls: r.GetCalls()}
	if !capabilityName.MatchString(c.Name) {
		return c, fmt.Errorf("rename it to match %s", capabilityName)
	}
	if c.Input, err = schema.Parse(r.GetInputSchema()); err != nil {
		return c, fmt.Errorf("the input schema: %w", err)
	}
	if c.Output, err = schema.Parse(r.GetOutputSchema()); err != nil {
		return c, fmt.Errorf("the output schema: %w", err)
	}
	for _, name := range []string{ProviderField, InvocationIDField, RepeatOfField} {
		if c.Input.Property(name) != nil && (action || name != RepeatOfField) {
			return c, fmt.Errorf("the argument %q is the host's own; rename it", name)
		}
	}
	if c.Policy, err = readPolicy(r.GetPolicy(), action); err != nil {
		return c, err
	}
	c.Input.Additional = schema.Additional{Refused: true}
	// Clients check results against the schema that they listed, perhaps
	// before a provider with more fields joined.
	c.Output.Walk(func(_ string, s *schema.Schema) { s.Additional.Refused = false })
	for _, example := range r.GetExamples() {
		c.Examples = append(c.Examples, example)
	}
	return c, nil
}
