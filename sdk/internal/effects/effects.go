// Package effects is how the SDK's packages tell each other that an action may
// already have changed something. A later step's "nothing was done" is then no
// longer true of the whole action.
package effects

import (
	"context"
	"sync/atomic"
)

type key struct{}

// Watch returns a context for an action, and what Note sets.
func Watch(ctx context.Context) (context.Context, *atomic.Bool) {
	noted := new(atomic.Bool)
	return context.WithValue(ctx, key{}, noted), noted
}

// Note says that a step may have changed something. Outside an action it does nothing.
func Note(ctx context.Context) {
	if noted, ok := ctx.Value(key{}).(*atomic.Bool); ok {
		noted.Store(true)
	}
}
