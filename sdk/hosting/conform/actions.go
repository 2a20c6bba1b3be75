package conform

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// readExamples checks an action's examples as far as it can without running them.
func (c *checker) readExamples(action hosting.Capability) (found []string) {
	asked := slices.ContainsFunc(c.plan.Examples, func(call Call) bool { return call.Capability == action.Name })
	if len(action.Examples) > 0 || !asked {
		c.notRun = append(c.notRun, action.Name)
	}
	for _, example := range action.Examples {
		call := Call{Capability: action.Name, Arguments: example}
		if _, err := c.session.arguments(call); err != nil {
			found = append(found, fmt.Sprintf("%s would give %v; mend the example", call, err))
		}
	}
	return found
}

// mayRun reports whether a call is to be made. For an action it says so only
// once, however often the same arguments were listed.
func (c *checker) mayRun(call Call) bool {
	arguments, err := c.session.arguments(call)
	if err == nil {
		call.Arguments, err = schema.Canonical(arguments)
	}
	if err != nil || !c.session.IsAction(call.Capability) {
		return true // Making the call tells what is wrong with it.
	}
	if slices.ContainsFunc(c.acted, func(made Call) bool {
		return made.Capability == call.Capability && bytes.Equal(made.Arguments, call.Arguments)
	}) {
		return false
	}
	c.acted = append(c.acted, call)
	return true
}
