// Package usage totals executions by tenant, day, capability, provider and caller,
// from the events that report their end. The totals are kept for good.
package usage

import (
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/events"
	"github.com/caphost/caphost/host/internal/ledger"
)

// Key is what executions are totalled by.
type Key struct {
	Tenant     string `json:"tenant" doc:"Whose calls these are."`
	Day        string `json:"day" format:"date" doc:"The day on which they started, in the host's usage time zone."`
	Capability string `json:"capability" doc:"What was called."`
	Provider   string `json:"provider" doc:"Who answered."`
	KeyID      string `json:"key_id,omitzero" doc:"The key, when usage is grouped by it."`
	call.Subject
}

// Totals counts executions. A refused call has none, so is not among them.
type Totals struct {
	Calls     int64 `json:"calls" doc:"Executions that have ended."`
	Succeeded int64 `json:"succeeded" doc:"Those that succeeded."`
	Failed    int64 `json:"failed" doc:"Those that failed."`
	Unknown   int64 `json:"unknown" doc:"Those whose outcome is unknown."`
	Units     int64 `json:"units" doc:"Units charged."`
}

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	t.Calls += other.Calls
	t.Succeeded += other.Succeeded
	t.Failed += other.Failed
	t.Unknown += other.Unknown
	t.Units += other.Units
}

// Row is one line of usage.
type Row struct {
	Key
	Totals
}

// Increment is what one event adds.
type Increment struct {
	Receipt ledger.Receipt
	Row
}

// Filter selects rows. Empty fields select everything; days are inclusive.
type Filter struct {
	Tenant            string
	FirstDay, LastDay string
	KeyID             string
	// Subject selects only if it is verified.
	Subject call.Subject
	GroupBy Grouping
}

// Grouping is what rows are split by, beside tenant, day, capability and provider. It may be empty.
type Grouping string

// The groupings.
const (
	ByKey     Grouping = "key"
	BySubject Grouping = "subject"
)

// Store is where the totals are kept.
type Store interface {
	// AddUsage adds those increments that the outbox still awaits.
	AddUsage(ctx context.Context, increments []Increment) error
	// Usage returns rows, newest day first.
	Usage(ctx context.Context, filter Filter) ([]Row, error)
}

// Consumer returns the consumer that keeps the totals, by days in zone.
func Consumer(store Store, zone *time.Location) events.Consumer {
	return events.Consumer{Name: ledger.UsageConsumer, Store: func(ctx context.Context, deliveries []events.Delivery) error {
		increments := make([]Increment, 0, len(deliveries))
		for _, d := range deliveries {
			if d.Event.Data.Execution != nil {
				increments = append(increments, Increment{d.Receipt, row(&d.Event.Data, zone)})
			}
		}
		return store.AddUsage(ctx, increments)
	}}
}

func row(facts *ledger.Facts, zone *time.Location) Row {
	e := facts.Execution
	r := Row{
		Key{facts.Tenant, time.Time(e.StartedAt).In(zone).Format(time.DateOnly), e.Capability, e.Provider, facts.KeyID, facts.Subject},
		Totals{Calls: 1, Units: e.Usage.Units},
	}
	switch e.Status {
	case call.Succeeded:
		r.Succeeded = 1
	case call.Failed:
		r.Failed = 1
	default:
		r.Unknown = 1
	}
	return r
}

// WriteCSV writes rows under a header. What they are grouped by comes last.
func WriteCSV(w io.Writer, rows []Row, by Grouping) error {
	records := [][]string{append([]string{"tenant", "day", "capability", "provider", "calls", "succeeded", "failed", "unknown", "units"}, by.pick("key_id", "subject", "subject_issuer")...)}
	for _, r := range rows {
		record := []string{cell(r.Tenant), r.Day, cell(r.Capability), cell(r.Provider)}
		for _, n := range []int64{r.Calls, r.Succeeded, r.Failed, r.Unknown, r.Units} {
			record = append(record, strconv.FormatInt(n, 10))
		}
		records = append(records, append(record, by.pick(r.KeyID, cell(r.Sub), cell(r.Issuer))...))
	}
	return csv.NewWriter(w).WriteAll(records)
}

func (g Grouping) pick(key, subject, issuer string) []string {
	switch g {
	case ByKey:
		return []string{key}
	case BySubject:
		return []string{subject, issuer}
	}
	return nil
}

// cell keeps a spreadsheet from reading a name such as "-a1" as a formula.
func cell(text string) string {
	if strings.IndexAny(text, "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}
