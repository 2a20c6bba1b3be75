package store

import (
	"strings"

	"github.com/caphost/caphost/host/internal/audit"
)

// selection is a filter of the call log that is no single status or error code.
type selection struct {
	condition string
	// unsuccessful is whether it leaves out every call that succeeded.
	unsuccessful bool
}

// selections say in SQL what audit.Entry.Class says in Go.
var selections = func() map[string]selection {
	var codes []string
	for _, code := range audit.DeclinedCodes {
		codes = append(codes, "'"+string(code)+"'")
	}
	declined := `(` + strings.Join(codes, ", ") + `)`
	return map[string]selection{
		audit.FailedClass: {`status <> 'succeeded' AND status IN ('failed', 'unknown') AND outcome NOT IN ` + declined, true},
		audit.Declined:    {`status <> 'succeeded' AND status = 'failed' AND outcome IN ` + declined, true},
		audit.Errors:      {`status <> 'succeeded' AND status IN ('failed', 'unknown', 'refused')`, true},
		audit.Admitted:    {`status IN ('succeeded', 'failed', 'unknown')`, false},
		audit.Charged:     {`status = 'succeeded' AND units > 0`, false},
	}
}()
