package sdk

import (
	"cmp"
	"errors"

	"github.com/caphost/caphost/sdk/protocol"
)

// Also gives a [Capability] a second one that is derived from it, and has the
// same [Policy] unless it has its own. The second is left out of a plugin that
// has another capability of that name, so a package that gains one breaks no plugin.
func (p Part) Also(derived Part) Part {
	return Part{func(s *server) error {
		err := p.add(s)
		s.derived = append(s.derived, derivation{s.latest, derived})
		return err
	}}
}

type derivation struct {
	from *protocol.Capability
	part Part
}

// addDerived runs once all other parts are known, with their policies.
func (s *server) addDerived(d derivation) error {
	alone := &server{description: new(protocol.DescribeResponse), handlers: map[string]handler{}}
	if err := d.part.add(alone); err != nil {
		return err
	}
	if len(alone.description.GetCapabilities()) != 1 || alone.derived != nil {
		return errors.New("only one Capability can be given to Also")
	}
	if c := alone.latest; s.handlers[c.GetName()] == nil {
		c.Policy = cmp.Or(c.GetPolicy(), d.from.GetPolicy())
		s.description.Capabilities, s.handlers[c.GetName()] = append(s.description.Capabilities, c), alone.handlers[c.GetName()]
	}
	return nil
}
