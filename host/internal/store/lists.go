package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/caphost/caphost/host/internal/call"
)

// list is a table that is read in pages, newest first. Its indexes lead to a
// tenant's rows, to those of a capability, and to those of a provider and a
// capability together. Any wider filter merges a page from each such range, so
// none reads more rows than it returns for each. Unsuccessful rows, being few,
// are always read from an index of their own, and so are an owner's.
type list[T any] struct {
	table, columns string
	// Rows are ordered by idColumn, which holds ids of this kind.
	idColumn string
	kind     call.Prefix
	id       func(*T) string
	scan     func(Row) (T, error)
	// status narrows a query by the filter's status.
	status func(*Stmt, string)
}

func (l list[T]) page(ctx context.Context, s *Store, f call.Filter) (page []T, err error) {
	before := f.Before
	if until := l.kind.Floor(f.Until); !f.Until.IsZero() && (before == "" || until < before) {
		before = until
	}
	from := l.kind.Floor(f.Since)
	tenants := []string{f.Tenant}
	if f.Tenant == "" {
		if tenants, err = s.distinct(ctx, "tenant", stmt(l.table+` WHERE TRUE`)); err != nil {
			return nil, err
		}
	}
	equals := " = ?"
	ownIndex := unsuccessful(f.Status) || f.Owner != ""
	if ownIndex {
		equals = " || '' = ?" // No index serves an expression.
	}
	for _, tenant := range tenants {
		capabilities := []string{f.Capability}
		if f.Provider != "" && f.Capability == "" && !ownIndex {
			if capabilities, err = s.distinct(ctx, "capability", stmt(l.table+` WHERE tenant = ? AND provider = ?`, tenant, f.Provider)); err != nil {
				return nil, err
			}
		}
		for _, capability := range capabilities {
			query := stmt(`SELECT `+l.columns+` FROM `+l.table+` WHERE tenant = ? AND `+l.idColumn+` >= ?`, tenant, from)
			query.and(l.idColumn+" < ?", before)
			query.and("capability"+equals, capability)
			query.and("provider"+equals, f.Provider)
			query.and("owner <> '' AND owner = ?", f.Owner)
			l.status(&query, f.Status)
			query = stmt(query.SQL+` ORDER BY `+l.idColumn+` DESC LIMIT ?`, append(query.Args, int64(f.Limit))...)
			err := s.engine.Query(ctx, query, func(row Row) error {
				item, err := l.scan(row)
				page = append(page, item)
				return err
			})
			if err != nil {
				return nil, err
			}
			slices.SortFunc(page, func(a, b T) int { return cmp.Compare(l.id(&b), l.id(&a)) })
			if len(page) >= f.Limit && f.Limit > 0 {
				page = page[:f.Limit]
				from = l.id(&page[f.Limit-1]) // Nothing older can still get in.
			}
		}
	}
	return page, nil
}

// distinct hops through an index from each value of a column to the next. rows
// is a table's name and a WHERE clause.
func (s *Store) distinct(ctx context.Context, column string, rows Stmt) (values []string, err error) {
	least := `SELECT MIN(` + column + `) FROM ` + rows.SQL
	err = s.engine.Query(ctx, stmt(`WITH RECURSIVE hop (name) AS (
			`+least+` UNION ALL SELECT (`+least+` AND `+column+` > name) FROM hop WHERE name IS NOT NULL
		) SELECT name FROM hop WHERE name IS NOT NULL`, slices.Concat(rows.Args, rows.Args)...), func(row Row) error {
		values = append(values, "")
		return row.Scan(&values[len(values)-1])
	})
	return values, err
}

// byStatus narrows a query by status. The second condition lets the database
// see that the index of unsuccessful rows applies.
func byStatus(query *Stmt, status string) {
	query.and("status = ?", status)
	if unsuccessful(status) {
		query.SQL += " AND status <> 'succeeded'"
	}
}

// unsuccessful tells whether a filter's status leaves out every row that succeeded.
func unsuccessful(status string) bool { return status != "" && status != string(call.Succeeded) }
