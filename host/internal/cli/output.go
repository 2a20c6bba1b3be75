package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/console/readable"
)

func printJSON[T any](value T) error {
	enc := json.NewEncoder(os.Stdout)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(value)
}

// printList writes items as a JSON array, or as a table whose columns are
// separated by tabs in header and in row.
func printList[T any](asJSON bool, items []T, header string, row func(T) string) error {
	if asJSON {
		return printJSON(append([]T{}, items...))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, item := range items {
		fmt.Fprintln(table, row(item))
	}
	return table.Flush()
}

// cells makes a row of a table, with a dash for what is empty.
func cells(values ...any) string {
	texts := make([]string, len(values))
	for i, value := range values {
		if t, ok := value.(call.Time); ok {
			if value = ""; !t.IsZero() {
				value = time.Time(t).UTC().Format(time.RFC3339)
			}
		}
		if texts[i] = strings.Join(strings.Fields(fmt.Sprint(value)), " "); texts[i] == "" {
			texts[i] = "-"
		} else if strings.ContainsFunc(texts[i], unicode.IsControl) { // An upstream names its own tools, and must not steer a terminal.
			texts[i] = readable.Text(texts[i])
		}
	}
	return strings.Join(texts, "\t")
}

// shellWord quotes text for a POSIX shell, if it needs it.
func shellWord(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
