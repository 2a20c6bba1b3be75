package catalog

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Tool is a capability as one tenant is shown it, on either transport.
type Tool struct {
	Name        string   `json:"name"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Providers   []string `json:"providers"`
	// Input describes the arguments, with those that the host adds.
	Input *schema.Schema `json:"input_schema"`
	// Output describes {execution, result}.
	Output *schema.Schema `json:"output_schema"`
}

// Tools lists, in name order, each capability that has an available provider
// among those granted. Tenants with equal grants share the list, and all share
// equal tools, so neither may be changed.
func (c *Catalog) Tools(grants access.Grants) []*Tool {
	if tools, ok := c.listings.Load(grants.ID()); ok {
		return tools.([]*Tool)
	}
	tools := []*Tool{}
	for _, capability := range c.Capabilities {
		var names []string
		for _, o := range capability.Granted(grants) {
			if o.Available {
				names = append(names, o.Provider.Name)
			}
		}
		if names != nil {
			tools = append(tools, capability.Tool(names))
		}
	}
	c.listings.Store(grants.ID(), tools)
	return tools
}

var invocationID = &schema.Schema{
	Type: schema.String,
	// There is no example here, because models would copy it.
	Description: "Optional. Your own id for this call, which makes sure that it runs at most once. " +
		"Use a new one for each call, and send the same one again only when no answer arrived.",
	Pattern: regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,128}$`),
}

// Tool returns the capability with a choice of the named providers. With none,
// it names none.
func (c *Capability) Tool(providers []string) *Tool {
	key := strings.Join(providers, " ")
	if tool, ok := c.tools.Load(key); ok {
		return tool.(*Tool)
	}
	provider := &schema.Schema{Type: schema.String, Description: "Optional. The one provider to use. Leave it out to have each tried in turn until one answers."}
	for _, name := range providers {
		provider.Enum = append(provider.Enum, json.RawMessage(`"`+name+`"`))
	}
	own, output := c.Contract.Shown()
	input := *own
	input.Properties = slices.Concat(input.Properties, schema.Properties{
		{Name: hosting.ProviderField, Schema: provider}, {Name: hosting.InvocationIDField, Schema: invocationID},
	})
	for i, p := range input.Properties {
		if p.Schema.Description == "" { // Clients expect one, and the kit tells the author.
			described := *p.Schema
			described.Description = strings.ReplaceAll(p.Name, "_", " ")
			input.Properties[i].Schema = &described
		}
	}
	tool, _ := c.tools.LoadOrStore(key, &Tool{
		Name: c.Name, Title: c.Title, Description: c.Description, Providers: providers, Input: &input,
		Output: &schema.Schema{Type: schema.Object, Required: []string{"execution", "result"}, Properties: schema.Properties{
			{Name: "execution", Schema: executionSchema()}, {Name: "result", Schema: output},
		}},
	})
	return tool.(*Tool)
}

var executionSchema = sync.OnceValue(SchemaOf[call.Execution])

// SchemaOf returns the schema of one of the host's own replies.
func SchemaOf[T any]() *schema.Schema {
	s, err := schema.For(reflect.TypeFor[T](), schema.Out, map[reflect.Type]schema.Schema{
		reflect.TypeFor[call.Time](): {Type: schema.String, Format: "date-time"},
	})
	if err != nil {
		panic(err) // The types are ours, and tests render each.
	}
	return s
}
