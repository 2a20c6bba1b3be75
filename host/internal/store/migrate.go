package store

import (
	"context"
	"fmt"

	"github.com/pressly/goose/v3"
)

// Migrate brings a database's schema up to date, and refuses one that a later
// release has changed.
func Migrate(ctx context.Context, migrations *goose.Provider) error {
	have, want, err := migrations.GetVersions(ctx)
	if err == nil && have > want {
		return fmt.Errorf("its schema is version %d, and this caphost knows only up to %d; upgrade caphost", have, want)
	}
	if err != nil || have < want {
		_, err = migrations.Up(ctx)
	}
	return err
}
