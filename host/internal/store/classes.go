package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
)

// This file says in SQL what audit.Entry.Class says in Go.

// notDeclined selects the rest of the status "failed".
const notDeclined = "not declined"

// selection is a filter of the call log that is no status or error code.
type selection struct {
	condition string
	// unsuccessful is whether it leaves out every call that succeeded.
	unsuccessful bool
}

var selections = func() map[string]selection {
	var codes []string
	for _, code := range audit.DeclinedCodes {
		codes = append(codes, "'"+string(code)+"'")
	}
	// As an expression, the outcome cannot lead the database to its index, which would need a sort.
	const failed = `status <> 'succeeded' AND status = 'failed' AND outcome || ''`
	declined := `(` + strings.Join(codes, ", ") + `)`
	return map[string]selection{
		notDeclined:    {failed + ` NOT IN ` + declined, true},
		audit.Declined: {failed + ` IN ` + declined, true},
		audit.Admitted: {`status IN ('succeeded', 'failed', 'unknown')`, false},
		audit.Charged:  {`status = 'succeeded' AND units > 0`, false},
	}
}()

// unions are the filters that span several ranges of the index of unsuccessful
// calls. Asked for them in one query, a database reads through the successes instead.
var unions = map[string][]string{
	audit.FailedClass: {notDeclined, string(call.Unknown)},
	audit.Errors:      {string(call.Failed), string(call.Unknown), audit.Refused},
}

// union merges a page of each status.
func (l list[T]) union(ctx context.Context, s *Store, f call.Filter, statuses []string) (page []T, err error) {
	for _, f.Status = range statuses {
		part, err := l.page(ctx, s, f)
		if err != nil {
			return nil, err
		}
		if page = append(page, part...); l.unordered && len(page) >= f.Limit {
			break
		}
	}
	if !l.unordered {
		slices.SortFunc(page, func(a, b T) int { return cmp.Compare(l.id(&b), l.id(&a)) })
	}
	extra := max(len(page)-f.Limit, 0)
	if f.After != "" {
		return page[extra:], nil
	}
	return page[:len(page)-extra], nil
}
