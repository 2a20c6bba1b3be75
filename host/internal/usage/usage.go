// Package usage totals executions by tenant, day, capability and provider,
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
}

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
			if e := d.Event.Data.Execution; e != nil {
				increments = append(increments, Increment{d.Receipt, row(d.Event.Data.Tenant, e, zone)})
			}
		}
		return store.AddUsage(ctx, increments)
	}}
}

func row(tenant string, e *call.Execution, zone *time.Location) Row {
	r := Row{
		Key{tenant, time.Time(e.StartedAt).In(zone).Format(time.DateOnly), e.Capability, e.Provider},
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

// WriteCSV writes rows under a header.
func WriteCSV(w io.Writer, rows []Row) error {
	records := [][]string{{"tenant", "day", "capability", "provider", "calls", "succeeded", "failed", "unknown", "units"}}
	for _, r := range rows {
		record := []string{cell(r.Tenant), r.Day, cell(r.Capability), cell(r.Provider)}
		for _, n := range []int64{r.Calls, r.Succeeded, r.Failed, r.Unknown, r.Units} {
			record = append(record, strconv.FormatInt(n, 10))
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// cell keeps a spreadsheet from reading a name such as "-a1" as a formula.
func cell(text string) string {
	if strings.IndexAny(text, "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}
