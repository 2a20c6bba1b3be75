package audit

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// Exported is a line of an export.
type Exported struct {
	Link
	// Previous is the hash of the entry before, where a filter has left that one
	// out. So each line's own hash can be checked without anyone else's entries.
	Previous Hash `json:"previous_hash,omitzero"`
}

// Export shows write the entries of a filter's tenant and times, oldest first.
func Export(ctx context.Context, store Store, f call.Filter, write func(Exported) error) error {
	var skipped Hash
	_, err := store.Chain(ctx, func(l Link) error {
		at := time.Time(l.Time)
		if f.Tenant != "" && l.Tenant != f.Tenant || at.Before(f.Since) || !f.Until.IsZero() && !at.Before(f.Until) {
			skipped = l.Hash
			return nil
		}
		line := Exported{l, skipped}
		skipped = Hash{}
		return write(line)
	})
	return err
}
