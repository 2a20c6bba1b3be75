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
	// unordered takes any rows that match, which is all that a count needs.
	unordered bool
}

func (l list[T]) page(ctx context.Context, s *Store, f call.Filter) (page []T, err error) {
	if statuses := unions[f.Status]; statuses != nil {
		return l.union(ctx, s, f, statuses)
	}
	before := f.Before
	if until := l.kind.Floor(f.Until); !f.Until.IsZero() && (before == "" || until < before) {
		before = until
	}
	from := l.kind.Floor(f.Since)
	order := ` ORDER BY ` + l.idColumn + ` DESC`
	if f.After != "" {
		order = ` ORDER BY ` + l.idColumn
	}
	equals := " = ?"
	ownIndex := unsuccessful(f.Status) || f.Owner != ""
	if ownIndex {
		equals = " || '' = ?" // No index serves an expression.
	}
	// narrow continues a query of one tenant's rows.
	narrow := func(query Stmt, capability string) Stmt {
		// Of two lower bounds, SQLite would seek to the first.
		query = stmt(query.SQL+` AND `+l.idColumn+` >= ?`, append(query.Args, max(from, f.After))...)
		query.and(l.idColumn+" <> ?", f.After)
		query.and(l.idColumn+" < ?", before)
		query.and("capability"+equals, capability)
		query.and("provider"+equals, f.Provider)
		query.and("owner <> '' AND owner = ?", f.Owner)
		l.status(&query, f.Status)
		return query
	}
	byCapability := f.Provider != "" && f.Capability == "" && !ownIndex
	tenants := []string{f.Tenant}
	if f.Tenant == "" {
		// There may be thousands, and only those with the newest rows can be on the page.
		query := hop("tenant", stmt(l.table+` WHERE TRUE`))
		first := narrow(stmt(`SELECT `+l.idColumn+` FROM `+l.table+` WHERE tenant = name`), f.Capability)
		if byCapability {
			query.and(`(SELECT MIN(capability) FROM `+l.table+` WHERE tenant = name AND provider = ?) IS NOT NULL`, f.Provider)
		} else { // Materialized, since finding that a tenant has no such row can mean reading all its unsuccessful ones.
			query = stmt(`WITH firsts AS MATERIALIZED (SELECT name, (`+first.SQL+order+` LIMIT 1) AS `+l.idColumn+` FROM (`+query.SQL+`) AS named)
				SELECT name FROM firsts WHERE `+l.idColumn+` IS NOT NULL`+order+` LIMIT ?`, append(first.Args, int64(f.Limit))...)
		}
		if tenants, err = s.names(ctx, query); err != nil {
			return nil, err
		}
	}
	for _, tenant := range tenants {
		capabilities := []string{f.Capability}
		if byCapability {
			if capabilities, err = s.names(ctx, hop("capability", stmt(l.table+` WHERE tenant = ? AND provider = ?`, tenant, f.Provider))); err != nil {
				return nil, err
			}
		}
		for _, capability := range capabilities {
			query := narrow(stmt(`SELECT `+l.columns+` FROM `+l.table+` WHERE tenant = ?`, tenant), capability)
			if byCapability && capability == "" { // A refused call may name none.
				query.SQL += ` AND capability = ''`
			}
			query = stmt(query.SQL+order+` LIMIT ?`, append(query.Args, int64(f.Limit))...)
			err := s.engine.Query(ctx, query, func(row Row) error {
				item, err := l.scan(row)
				page = append(page, item)
				return err
			})
			if err != nil {
				return nil, err
			}
			if !l.unordered {
				slices.SortFunc(page, func(a, b T) int { return cmp.Compare(l.id(&b), l.id(&a)) })
			}
			switch {
			case len(page) < f.Limit || f.Limit == 0:
			case l.unordered:
				return page[:f.Limit], nil
			case f.After != "":
				page = page[len(page)-f.Limit:]
				before = l.id(&page[0]) // Nothing newer can still get in.
			default:
				page = page[:f.Limit]
				from = l.id(&page[f.Limit-1]) // Nothing older can still get in.
			}
		}
	}
	return page, nil
}

// hop selects as name each value of a column, going through an index from one
// to the next. rows is a table's name and a WHERE clause.
func hop(column string, rows Stmt) Stmt {
	least := `SELECT MIN(` + column + `) FROM ` + rows.SQL
	return stmt(`WITH RECURSIVE hop (name) AS (
			`+least+` UNION ALL SELECT (`+least+` AND `+column+` > name) FROM hop WHERE name IS NOT NULL
		) SELECT name FROM hop WHERE name IS NOT NULL`, slices.Concat(rows.Args, rows.Args)...)
}

// names returns what a query of one column selects.
func (s *Store) names(ctx context.Context, query Stmt) (values []string, err error) {
	err = s.engine.Query(ctx, query, func(row Row) error {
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
func unsuccessful(status string) bool {
	if s, ok := selections[status]; ok {
		return s.unsuccessful
	}
	return status != "" && status != string(call.Succeeded)
}
