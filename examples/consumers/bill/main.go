// Bill totals what each tenant owes for the calls that the host's event stream
// still holds, and prints it as CSV. Set NATS_TOKEN, and NATS_URL if the server
// is elsewhere.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// event is the part of a CloudEvent that a bill needs.
type event struct {
	ID   string
	Data struct {
		Tenant    string
		Execution struct{ Usage struct{ Units int64 } }
	}
}

type total struct{ calls, units int64 }

type bill struct {
	seen   map[string]bool
	totals map[string]total
}

func newBill() bill { return bill{map[string]bool{}, map[string]total{}} }

func (b bill) add(message []byte) error {
	var e event
	if err := json.Unmarshal(message, &e); err != nil {
		return err
	}
	// An event may arrive more than once, always with the same id.
	if !b.seen[e.ID] {
		b.seen[e.ID] = true
		t := b.totals[e.Data.Tenant]
		b.totals[e.Data.Tenant] = total{t.calls + 1, t.units + e.Data.Execution.Usage.Units}
	}
	return nil
}

func (b bill) print(w io.Writer, centsPerUnit int64) {
	fmt.Fprintln(w, "tenant,calls,units,cents")
	for _, tenant := range slices.Sorted(maps.Keys(b.totals)) {
		t := b.totals[tenant]
		fmt.Fprintf(w, "%s,%d,%d,%d\n", tenant, t.calls, t.units, t.units*centsPerUnit)
	}
}

// read adds the stream's successes, which alone have units, until none is left.
func (b bill) read(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	consumer, err := js.OrderedConsumer(ctx, "CAPHOST", jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{"caphost.execution.succeeded.*"},
	})
	if err != nil {
		return err
	}
	left := consumer.CachedInfo().NumPending
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for left > 0 {
		message, err := messages.Next(jetstream.NextMaxWait(30 * time.Second))
		if err != nil {
			return err
		}
		if err := b.add(message.Data()); err != nil {
			return err
		}
		about, err := message.Metadata()
		if err != nil {
			return err
		}
		left = min(left-1, about.NumPending)
	}
	return nil
}

func main() {
	price := flag.Int64("cents", 1, "the price of one unit")
	flag.Parse()
	conn, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), nats.Token(os.Getenv("NATS_TOKEN")))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	b := newBill()
	if err := b.read(context.Background(), conn); err != nil {
		log.Fatal(err)
	}
	b.print(os.Stdout, *price)
}
