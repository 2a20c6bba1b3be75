package ledger

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
)

// Message is an event as it is published.
type Message struct {
	ID      string
	Subject string
	Data    []byte
}

// Consumer is one of the two readers that an event is kept for.
type Consumer string

// The consumers.
const (
	UsageConsumer Consumer = "usage"
	AuditConsumer Consumer = "audit"
)

// Prefixes returns the beginnings of the subjects that c reads.
func (c Consumer) Prefixes() []string {
	if c == UsageConsumer {
		return usagePrefixes
	}
	return auditPrefixes
}

var (
	usagePrefixes = []string{TypeExecution}
	auditPrefixes = []string{TypeExecution, TypeRefused + ".", TypeKey, TypeApproval, TypeResolution, TypeTool, TypeTenant}
)

// ParcelSize is the most messages in a parcel: one for each bit of a Mask.
const ParcelSize = 63

// Mask is a set of a parcel's messages, by position.
type Mask int64

// Has reports whether message i is in the set.
func (m Mask) Has(i int) bool { return m&(1<<i) != 0 }

// Awaited returns the messages that c must store.
func (c Consumer) Awaited(messages []Message) Mask {
	var mask Mask
	for i, m := range messages {
		if slices.ContainsFunc(c.Prefixes(), func(prefix string) bool { return strings.HasPrefix(m.Subject, prefix) }) {
			mask |= 1 << i
		}
	}
	return mask
}

// Parcel is one row of the outbox: messages that were committed together.
//
// The outbox remembers which of them each consumer has yet to store, and a
// consumer strikes its own off in the transaction that stores them. So an
// event counts once however often it is delivered, an event that NATS lost is
// noticed, and a parcel is deleted when nobody awaits it.
type Parcel struct {
	ID       string
	Messages []Message
	// Due is the messages that need publishing.
	Due Mask
}

// Receipt names one message of a parcel.
type Receipt struct {
	Parcel string
	Index  int
}

func (r Receipt) String() string { return r.Parcel + "/" + strconv.Itoa(r.Index) }

// ParseReceipt reads what Receipt.String wrote.
func ParseReceipt(text string) (Receipt, bool) {
	parcel, index, _ := strings.Cut(text, "/")
	i, err := strconv.Atoi(index)
	return Receipt{parcel, i}, call.IsID(parcel) && err == nil && i >= 0 && i < ParcelSize
}

// Progress is how far the stream and its consumers have come, in stream
// sequence numbers. A message that a consumer has passed, or that lies beyond
// the stream's end, will never reach it unless it is sent again.
type Progress struct {
	Usage, Audit int64
	End          int64
}

// Pack writes messages as lines of subject, id and data.
func Pack(messages []Message) []byte {
	size := 0
	for _, m := range messages {
		size += len(m.Subject) + len(m.ID) + len(m.Data) + 3
	}
	packed := make([]byte, 0, size)
	for _, m := range messages {
		packed = append(append(packed, m.Subject...), ' ')
		packed = append(append(packed, m.ID...), ' ')
		packed = append(append(packed, m.Data...), '\n')
	}
	return packed
}

// Unpack reads what Pack wrote.
func Unpack(packed []byte) []Message {
	var messages []Message
	for line := range bytes.Lines(packed) {
		subject, rest, _ := bytes.Cut(line[:len(line)-1], []byte(" "))
		id, data, _ := bytes.Cut(rest, []byte(" "))
		messages = append(messages, Message{ID: string(id), Subject: string(subject), Data: data})
	}
	return messages
}

// Intact reports whether an unpacked message can be published.
func (m Message) Intact() bool {
	return len(m.Data) > 0 && strings.HasPrefix(m.Subject, "caphost.") && !strings.HasSuffix(m.Subject, ".") &&
		!strings.ContainsAny(m.Subject, "\t\r*>") && !strings.Contains(m.Subject, "..")
}
