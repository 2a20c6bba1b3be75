// Package sdk turns typed Go functions into a caphost plugin.
//
//	func main() {
//		sdk.Serve(sdk.New("greeter", sdk.Capability("greet", "Greets someone.", greet)))
//	}
//
// Start at [Capability], which tells how schemas follow from types. Add
// [Settings] for configuration, return an [Error] to tell clients what went
// wrong, and test the result with package sdktest.
//
// A [Capability] must only read: the host caches its results, and tries another
// provider when one fails. Declare whatever changes something with [Action].
// Beneath both lies [Raw], for capabilities that are known only at run time.
package sdk

import (
	"context"
	"errors"
	"fmt"

	"github.com/caphost/caphost/sdk/protocol"
)

// Plugin is a provider of one or more capabilities. [New] makes one, and
// [Serve] runs it.
type Plugin struct {
	name  string
	parts []Part
}

// Part is a piece of a plugin: a [Capability], an [Action], its [Raw] capabilities, its [Settings] or its [Health].
type Part struct {
	add func(*server) error
}

// New assembles a plugin. It does no work and cannot fail: mistakes in the
// parts are reported when the plugin starts.
func New(name string, parts ...Part) Plugin { return Plugin{name, parts} }

// Name returns the name given to [New].
func (p Plugin) Name() string { return p.name }

// Health adds a check that the host runs every few seconds. While it returns
// an error the provider gets no calls, and operators see the error's text. It
// should be quick, and should not spend an upstream's rate.
func Health(check func(context.Context) error) Part {
	return Part{func(s *server) error {
		if s.health != nil {
			return errors.New("it has Health twice; merge them")
		}
		s.health = check
		return nil
	}}
}

// build derives the schemas, and reports every mistake in the parts.
func (p Plugin) build() (*server, error) {
	s := &server{
		description: &protocol.DescribeResponse{Name: p.name, Converses: true, Streams: true, Batches: true, Cancels: true},
		handlers:    map[string]handler{},
	}
	var mistakes []error
	for _, part := range p.parts {
		mistakes = append(mistakes, part.add(s))
	}
	for _, d := range s.derived {
		mistakes = append(mistakes, s.addDerived(d))
	}
	if err := errors.Join(mistakes...); err != nil {
		return s, fmt.Errorf("plugin %q cannot start: %w", p.name, err)
	}
	return s, nil
}
