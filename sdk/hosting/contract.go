package hosting

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Contract is what a capability takes and gives. It is all that the host knows
// of schemas, so that it need not know in which dialect they are checked. A
// Contract is immutable.
type Contract interface {
	// Argument says how one argument stands.
	Argument(name string) Argument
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

// Argument is what a contract says of one name.
type Argument struct {
	Declared, Required bool
	// Nullable means that null is one of its values, and not a way to leave it out.
	Nullable bool
	// Cosmetic means that it only shapes the result.
	Cosmetic bool
}

// Contract returns the capability's contract.
func (c *Capability) Contract() Contract {
	if c.Raw() {
		return (*rawContract)(c)
	}
	return portable{c.Input, c.Output}
}

// portable is a contract in the subset of JSON Schema that every client reads,
// so it is shown as it is checked.
type portable struct{ input, output *schema.Schema }

func (c portable) Argument(name string) Argument {
	return Argument{Declared: c.input.Property(name) != nil, Required: c.input.Requires(name)}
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
		return nil, errRaw
	}
	if c.input, err = schema.Union(c.input, o.input); err != nil {
		return nil, fmt.Errorf("in the arguments, %w", err)
	}
	if c.output, err = schema.Union(c.output, o.output); err != nil {
		return nil, fmt.Errorf("in the result, %w", err)
	}
	return c, nil
}

var errRaw = errors.New("a listed capability agrees only with one that is the same in every part")

// rawContract is someone else's schema. It is checked as it was written, and shown in a portable form.
type rawContract Capability

func (c *rawContract) Argument(name string) Argument {
	return Argument{Declared: c.raw.Takes(name), Required: c.Input.Requires(name), Nullable: c.raw.Nullable(name), Cosmetic: slices.Contains(c.cosmetic, name)}
}

func (c *rawContract) ReadArguments(object []byte, _ bool) ([]byte, schema.Faults) {
	faults := c.raw.Check(object)
	if faults == nil {
		return object, nil
	}
	if meant := c.Input.Coerce(object); !bytes.Equal(meant, object) {
		return meant, c.raw.Check(meant)
	}
	return object, faults
}

var anyObject = &schema.Schema{Type: schema.Object}

func (c *rawContract) CheckResult(result []byte) schema.Faults { return anyObject.Validate(result) }

func (c *rawContract) Shown() (input, output *schema.Schema) { return c.Input, c.Output }

func (c *rawContract) Merge(other Contract) (Contract, error) {
	if o, alike := other.(*rawContract); !alike || o.Digest != c.Digest {
		return nil, errRaw
	}
	return c, nil
}
