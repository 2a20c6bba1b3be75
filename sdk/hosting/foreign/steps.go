package foreign

import (
	"errors"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A union that contains itself doubles the work with each level of a value, so
// a few hundred bytes could keep the host busy for ever. Steps are counted instead.
const (
	baseSteps    = 50_000
	bytesPerStep = 4
)

var errTooManySteps = errors.New("too many steps")

// checker validates against one schema, in a bounded number of steps.
type checker struct {
	schema *jsonschema.Schema
	forks  bool // whether anything in the schema takes a step

	mu   sync.Mutex // the library gives a keyword nothing that is the call's own
	left int
}

func newChecker(shared map[string][]byte, text []byte) (_ *checker, err error) {
	c, compiler := new(checker), newCompiler(&loader{shared: shared})
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{URL: "caphost:steps", Compile: func(_ *jsonschema.CompilerContext, node map[string]any) (jsonschema.SchemaExt, error) {
		if !forks(node) {
			return nil, nil
		}
		c.forks = true
		return c, nil
	}})
	c.schema, err = compile(compiler, "tool:0", text)
	return c, err
}

// forks reports whether a schema may have one value checked more than once.
func forks(node map[string]any) bool {
	has := func(keywords ...string) bool {
		return slices.ContainsFunc(keywords, func(keyword string) bool { return node[keyword] != nil })
	}
	return has("allOf", "anyOf", "oneOf", "not", "if", "contains", "patternProperties", "dependentSchemas", "dependencies", "$dynamicRef", "$recursiveRef") ||
		has("$ref") && has("properties", "additionalProperties", "items", "prefixItems")
}

// Validate takes a step. The library has no other way to be stopped than a panic.
func (c *checker) Validate(*jsonschema.ValidatorContext, any) {
	if c.left--; c.left < 0 {
		panic(errTooManySteps)
	}
}

// check validates a value that was read from size bytes.
func (c *checker) check(value any, size int) (err error) {
	if c.forks {
		c.mu.Lock()
		defer func() {
			if c.left < 0 {
				_, err = recover(), errTooManySteps
			}
			c.mu.Unlock()
		}()
		c.left = baseSteps + size/bytesPerStep
	}
	return c.schema.Validate(value)
}
