package catalog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// provider offers capabilities written as "name argument:type".
func provider(name string, capabilities ...string) *catalog.Provider {
	p := &catalog.Provider{Name: name}
	for _, words := range capabilities {
		capability, argument, _ := strings.Cut(words, " ")
		argument, kind, _ := strings.Cut(argument, ":")
		input := must.Get(schema.Parse(fmt.Appendf(nil, `{"type":"object","properties":{%q:{"type":%q}}}`, argument, kind)))
		p.Offers = append(p.Offers, &catalog.Offer{
			Capability: &hosting.Capability{Name: capability, Input: input, Output: &schema.Schema{Type: schema.Object}},
			Provider:   p, Words: "from " + name, Policy: catalog.Policy{Effect: call.Query}, Enabled: true, Available: true,
		})
	}
	return p
}

func build(previous *catalog.Catalog, providers ...*catalog.Provider) *catalog.Catalog {
	return catalog.Build(providers, previous)
}

func lists(t *testing.T, c *catalog.Catalog, want string, patterns ...string) {
	t.Helper()
	var got []string
	for _, tool := range c.List(access.NewGrants(patterns, nil)).Tools {
		got = append(got, fmt.Sprint(tool.Name, tool.Providers))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%q lists %q, want %q", patterns, got, want)
	}
}

func TestAListHasWhatIsGrantedAndAvailable(t *testing.T) {
	z, a := provider("z", "two n:integer", "one n:integer"), provider("a", "one n:integer", "three n:integer")
	a.Offers[1].Available = false
	c := build(nil, z, a)
	lists(t, c, "one[z a] two[z]", "*")
	lists(t, c, "one[a]", "one/a", "three/*")
	lists(t, c, "")
	if got := c.Capability("three").Granted(access.NewGrants([]string{"*"}, nil)); len(got) != 1 {
		t.Errorf("an offer that is unavailable is still granted, and here there are %d", len(got))
	}
}

func TestAToolTakesEveryProvidersOptionsAndTheHostsOwn(t *testing.T) {
	capability := build(nil, provider("a", "c page_size:integer"), provider("b", "c sort:string")).Capability("c")
	tool := capability.Tool([]string{"b"})
	var names []string
	for _, p := range tool.Input.Properties {
		if names = append(names, p.Name); p.Schema.Description == "" {
			t.Errorf("%s has no description", p.Name)
		}
	}
	if got := fmt.Sprintf("%s %s %s", names, tool.Input.Property("provider").Enum, tool.Description); got != `[page_size sort provider invocation_id] ["b"] from a` {
		t.Errorf("the tool is %s", got)
	}
	if capability.Offer("a").Contract().Argument("sort").Declared {
		t.Error("merging changed a provider's own contract")
	}
}

func TestWhoIsKeptOutWhenContractsDisagree(t *testing.T) {
	first, second := provider("first", "c n:string", "own n:string"), provider("second", "c n:integer")
	c := build(nil, first, second)
	lists(t, c, "c[first] own[first]", "*")
	if why := c.KeptOut["second"]; !strings.Contains(why, `"first"`) || !strings.Contains(why, "field n") {
		t.Errorf("the reason is %q", why)
	}

	serving := build(nil, second)
	lists(t, build(serving, first, second), "c[second] own[first]", "*")

	upgraded, steady := provider("upgraded", "c n:integer"), provider("steady", "c n:integer")
	lists(t, build(build(nil, upgraded, steady), provider("upgraded", "c n:string"), steady), "c[steady]", "*")

	first.Offers[0].Enabled, first.Offers[0].Available, first.Offers[1].Available = false, false, false
	lists(t, build(c, first, second), "c[second]", "*")
}

func TestPatternsWithStars(t *testing.T) {
	c := build(nil, provider("a", "shop n:integer", "shop_get n:integer", "other n:integer"), provider("b", "shop_get n:integer"))
	lists(t, c, "shop_get[b]", "*/b")
	lists(t, c, "shop_get[a b]", "shop_*/*")
	lists(t, c, "shop[a] shop_get[a]", "shop*/a")
}

func TestAnActionIsGrantedApartAndIsNeverAlsoAQuery(t *testing.T) {
	acts, reads := provider("acts", "c n:integer"), provider("reads", "c n:integer")
	acts.Offers[0].Policy.Effect = call.Action
	c := build(nil, acts, reads)
	lists(t, c, "", "*", "c/acts")
	listing := c.List(access.NewGrants(nil, []string{"*"}))
	if tool := listing.Tools[0]; !listing.Actions || fmt.Sprint(tool.Providers) != "[acts]" || !tool.Destructive || !tool.Input.Requires("invocation_id") {
		t.Errorf("the tool is %+v", tool)
	}
	if why := c.KeptOut["reads"]; !strings.Contains(why, "effect") {
		t.Errorf("the query is kept out because %q", why)
	}
}

func TestAChangeOfHealthRendersNothingAgain(t *testing.T) {
	steady, shaky := provider("steady", "one n:integer", "two n:integer"), provider("shaky", "three n:integer")
	var rendered []string
	form := &catalog.Form{Render: func(tool *catalog.Tool) []byte {
		rendered = append(rendered, tool.Name)
		return []byte(tool.Description)
	}}
	var c *catalog.Catalog
	// publish makes new providers and offers of the same capabilities, as the host does at every change.
	publish := func(change func(*catalog.Offer), wantListed, wantRendered string) {
		t.Helper()
		providers := []*catalog.Provider{{Name: steady.Name}, {Name: shaky.Name}}
		for i, p := range []*catalog.Provider{steady, shaky} {
			for _, o := range p.Offers {
				offer := *o
				offer.Provider = providers[i]
				change(&offer)
				providers[i].Offers = append(providers[i].Offers, &offer)
			}
		}
		c, rendered = build(c, providers...), nil
		lists(t, c, wantListed, "*")
		for _, tool := range c.List(access.NewGrants([]string{"*"}, nil)).Tools {
			tool.Text(form)
		}
		if got := strings.Join(rendered, " "); got != wantRendered {
			t.Errorf("with %s, %q were rendered, want %q", wantListed, got, wantRendered)
		}
	}
	const all = "one[steady] three[shaky] two[steady]"
	publish(func(*catalog.Offer) {}, all, "one three two")
	publish(func(o *catalog.Offer) { o.Available = o.Provider.Name == "steady" }, "one[steady] two[steady]", "")
	shaky = provider("shaky", "three n:integer") // A new process describes itself anew.
	publish(func(*catalog.Offer) {}, all, "three")
	publish(func(o *catalog.Offer) { o.Policy.Approval = o.Name == "two" }, all, "two")
	publish(func(o *catalog.Offer) {
		o.Policy.Approval, o.Words = o.Name == "two", strings.Replace(o.Words, "shaky", "elsewhere", 1)
	}, all, "three")
}
