package hosting

import (
	"errors"
	"fmt"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Contract is what a capability takes and gives. It is all that the host knows
// of schemas, so that it need not know in which dialect they are checked. A
// Contract is immutable.
type Contract interface {
	// Argument says whether an argument is declared, and whether it must be given.
	Argument(name string) (declared, required bool)
	// ReadArguments takes an object in canonical form, and returns it as it was
	// meant, in that form too, with all its faults. In an action's, null clears
	// an optional field.
	ReadArguments(object []byte, action bool) ([]byte, schema.Faults)
	// CheckResult returns the faults that keep a result from being delivered.
	CheckResult(result []byte) schema.Faults
	// Shown returns the schemas that clients are given.
	Shown() (input, output *schema.Schema)
	// Merge returns the contract that both agree on, or says how they differ.
	Merge(other Contract) (Contract, error)
}

// Contract returns the capability's contract.
func (c *Capability) Contract() Contract { return portable{c.Input, c.Output} }

// portable is a contract in the subset of JSON Schema that every client reads,
// so it is shown as it is checked.
type portable struct{ input, output *schema.Schema }

func (c portable) Argument(name string) (declared, required bool) {
	return c.input.Property(name) != nil, c.input.Requires(name)
}

func (c portable) ReadArguments(object []byte, action bool) ([]byte, schema.Faults) {
	validate := c.input.Validate
	if action {
		validate = c.input.ValidateClearing
	}
	if validate(object) == nil {
		return object, nil
	}
	object = c.input.Coerce(object)
	return object, validate(object)
}

func (c portable) CheckResult(result []byte) schema.Faults { return c.output.Validate(result) }

func (c portable) Shown() (input, output *schema.Schema) { return c.input, c.output }

func (c portable) Merge(other Contract) (_ Contract, err error) {
	o, alike := other.(portable)
	if !alike {
		return nil, errors.New("they are not written in the same dialect")
	}
	if c.input, err = schema.Union(c.input, o.input); err != nil {
		return nil, fmt.Errorf("in the arguments, %w", err)
	}
	if c.output, err = schema.Union(c.output, o.output); err != nil {
		return nil, fmt.Errorf("in the result, %w", err)
	}
	return c, nil
}
