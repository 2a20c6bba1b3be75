package sdk

import (
	"context"
	"strings"
	"testing"
)

func TestADerivedCapabilitySharesThePolicy(t *testing.T) {
	named := func(name string) Part {
		return Capability(name, "Does nothing.", func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil })
	}
	s, err := New("p", named("a").Also(named("b")).Also(named("c").With(Policy{Units: 7})).With(Policy{Units: 3})).build()
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []uint64{3, 3, 7} {
		if c := s.description.GetCapabilities()[i]; c.GetPolicy().GetUnits() != want || s.handlers[c.GetName()] == nil {
			t.Errorf("%s has the policy %v", c.GetName(), c.GetPolicy())
		}
	}
	if _, err := New("p", named("a").Also(Health(nil))).build(); err == nil || !strings.Contains(err.Error(), "only one Capability") {
		t.Errorf("got %v", err)
	}
}
