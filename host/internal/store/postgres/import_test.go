package postgres_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/postgres"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

// embedded returns a store with rows of made-up values in every column of
// every table, so that one which Import does not know of shows.
func embedded(t *testing.T, rows int) (source *sqlite.Engine, columns map[string][]string, usable func() error) {
	path := filepath.Join(t.TempDir(), sqlite.FileName)
	source, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = source.Close() })
	columns = map[string][]string{}
	values := map[string][]string{}
	var tables []string
	err = source.Query(t.Context(), store.Stmt{SQL: `SELECT t.name, c.name, c.type, c."notnull" OR c.pk FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT IN ('goose_db_version', 'sqlite_sequence', 'ledger', 'boots') ORDER BY t.rowid, c.cid`}, func(row store.Row) error {
		var table, column, kind string
		var required bool
		err := row.Scan(&table, &column, &kind, &required)
		value := map[string]string{"INTEGER": `i * 3`, "TEXT": `'é' || i`, "BLOB": `CAST(i || x'00ff' AS BLOB)`}[kind]
		switch {
		case slices.Contains([]string{"cached", "is_action", "cancel_asked", "partial", "console", "asking", "arguments_recorded"}, column):
			value = `i % 2`
		case column == "sent_at", column == "stream_seq":
			value = `0`
		case kind == "BLOB" && !required:
			value = `IIF(i % 2, ` + value + `, NULL)`
		}
		tables, columns[table], values[table] = append(tables, table), append(columns[table], column), append(values[table], value)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	exec(t, source, `DELETE FROM chain`)
	for _, table := range slices.Compact(tables) {
		n := rows
		if table == "chain" {
			n = 1
		}
		exec(t, source, `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
			INSERT INTO `+table+` SELECT `+strings.Join(values[table], ", ")+` FROM n`, n)
	}
	return source, columns, func() error {
		e, err := sqlite.Open(t.Context(), path)
		if err != nil {
			return err
		}
		return use(t, e)
	}
}

func use(t *testing.T, e store.Engine) error {
	s, err := store.New(t.Context(), e)
	if err != nil {
		return err
	}
	return s.Close()
}

func dump(t *testing.T, e store.Engine, table string, columns []string) (rows []string) {
	err := e.Query(t.Context(), store.Stmt{SQL: `SELECT ` + strings.Join(columns, ", ") + ` FROM ` + table}, func(row store.Row) error {
		values, cells := make([]any, len(columns)), make([]any, len(columns))
		for i := range cells {
			cells[i] = &values[i]
		}
		err := row.Scan(cells...)
		rows = append(rows, strings.NewReplacer("true", "1", "false", "0").Replace(fmt.Sprint(values)))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(slices.Values(rows))
}

func sameRows(t *testing.T, from, to store.Engine, columns map[string][]string) {
	t.Helper()
	columns["ledger"] = []string{"id"}
	for table, names := range columns {
		if got, want := dump(t, to, table, names), dump(t, from, table, names); !slices.Equal(got, want) || len(got) == 0 {
			t.Errorf("%s:\n got %.300s\nwant %.300s", table, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

// interrupt stops an import once it has copied some rows of a table.
func interrupt(t *testing.T, from store.Engine, to *postgres.Engine, at string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	refused(t, to.Import(ctx, from, func(table string, copied, _ int64) {
		if table == at && copied > 0 {
			cancel()
		}
	}), "canceled")
}

func quiet(string, int64, int64) {}

func importCopiesEverything(t *testing.T, server databases) {
	source, columns, sourceUsable := embedded(t, 25)
	url := server.Database(t)
	target := open(t, url)
	for _, table := range []string{"executions", "keys"} {
		interrupt(t, source, target, table)
		refused(t, use(t, open(t, url)), "run caphost migrate again")
		if err := sourceUsable(); err != nil {
			t.Errorf("the source after an interruption: %v", err)
		}
	}
	other, _, _ := embedded(t, 1)
	refused(t, target.Import(t.Context(), other, quiet), "already holds a ledger")

	err := target.Import(t.Context(), source, func(table string, copied, total int64) {
		if copied != total {
			t.Errorf("%s was copied again from row %d", table, copied)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	sameRows(t, source, target, columns)
	refused(t, sourceUsable(), "was moved")
	if err := use(t, open(t, url)); err != nil {
		t.Error(err)
	}

	exec(t, target, `DELETE FROM keys`)
	if err := target.Import(t.Context(), source, quiet); err != nil || ask(t, target, `SELECT COUNT(*)::text FROM keys`) != "0" {
		t.Errorf("a finished import, run again, did something: %v", err)
	}
	refused(t, target.Import(t.Context(), other, quiet), "already holds a ledger")
	refused(t, open(t, server.Database(t)).Import(t.Context(), source, quiet), "already moved")
}

func importStartsOverIfTheSourceWasUsed(t *testing.T, server databases) {
	source, columns, _ := embedded(t, 25)
	target := open(t, server.Database(t))
	exec(t, source, `UPDATE executions SET status = 'running' WHERE seq = 6`)
	interrupt(t, source, target, "calls")
	exec(t, source, `UPDATE executions SET status = 'unknown' WHERE seq = 6`)
	if err := target.Import(t.Context(), source, quiet); err != nil {
		t.Fatal(err)
	}
	sameRows(t, source, target, columns)
}
