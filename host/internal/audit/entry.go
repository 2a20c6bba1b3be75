// Package audit keeps the call log: one entry for each authenticated call, each
// change to a key, a stored tenant or a listed tool, and each person's decision, chained by hashes
// so that an edited or removed entry shows. Start at Consumer; chain.go has the hashes.
package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/events"
	"github.com/caphost/caphost/host/internal/ledger"
)

// The values of Entry.Status beside those of an execution.
const (
	// Refused is a call that made no execution and got an error.
	Refused = "refused"

	KeyChange    = "key"
	Approval     = "approval"
	Resolution   = "resolution"
	ToolChange   = "tool"
	TenantChange = "tenant"
	SignInChange = "sign_in"
)

// NoCalls are the statuses of the entries that are no calls, and are left out of lists of calls.
var NoCalls = []string{KeyChange, Approval, Resolution, ToolChange, TenantChange, SignInChange}

// IsCall reports whether the entry is that of a call.
func (e *Entry) IsCall() bool { return !slices.Contains(NoCalls, e.Status) }

// Statuses says, for a message, what ValidStatus accepts.
const Statuses = "succeeded, failed, unknown, refused or an error code"

// ValidStatus reports whether the log can be filtered by status.
func ValidStatus(status string) bool {
	switch call.Status(status) {
	case call.Running, call.Succeeded, call.Failed, call.Unknown, Refused:
		return true
	}
	return call.HTTPStatus[call.Code(status)] != 0
}

// Entry is one line of the call log.
type Entry struct {
	RequestID    string    `json:"request_id" doc:"The request's id."`
	Time         call.Time `json:"time" doc:"When the request arrived."`
	Tenant       string    `json:"tenant" doc:"Who called."`
	Transport    string    `json:"transport" doc:"http, mcp, console, or plugin for a child call."`
	KeyID        string    `json:"key_id" doc:"The key that was used."`
	Capability   string    `json:"capability" doc:"What was asked for."`
	Provider     string    `json:"provider" doc:"Who answered, or was asked for."`
	Status       string    `json:"status" doc:"The execution's status, or refused."`
	Outcome      string    `json:"outcome" doc:"succeeded, or the error code."`
	DurationMS   int64     `json:"duration_ms" doc:"Milliseconds until the answer."`
	Units        int64     `json:"units" doc:"Units charged."`
	Cached       bool      `json:"cached" doc:"Whether the result came from an earlier call."`
	InvocationID string    `json:"invocation_id,omitzero" doc:"The call's invocation id."`
	ExecutionID  string    `json:"execution_id,omitzero" doc:"The execution that has that invocation id."`
	ParentID     string    `json:"parent_id,omitzero" doc:"The execution whose provider made this call."`
	Count        int64     `json:"count" doc:"How many calls this stands for: more than one only in a flood."`
	TargetKeyID  string    `json:"target_key_id,omitzero" doc:"The key that was created or revoked."`
	ApprovalID   string    `json:"approval_id,omitzero" doc:"The approval that the call asked for or ran under."`
	call.Subject
	Arguments json.RawMessage `json:"arguments,omitzero" doc:"What was sent, if that is recorded: an object, or a string with the first 16 KiB of a longer one."`
}

// Addition is an entry on its way into the log.
type Addition struct {
	Receipt ledger.Receipt
	Entry
	// Owner is as call.Owner.
	Owner string
	// HasArguments says that the store has the entry's arguments.
	HasArguments bool
}

// Store is where the log is kept.
type Store interface {
	// AppendCalls chains on those additions that the outbox still awaits.
	AppendCalls(ctx context.Context, additions []Addition) error
	// Calls returns one page. A status may also be an error code.
	Calls(ctx context.Context, filter call.Filter) ([]Entry, error)
	// Chain shows visit every entry in order, and returns the chain's ends,
	// all as of one moment.
	Chain(ctx context.Context, visit func(Link) error) (Ends, error)
}

// Consumer returns the consumer that keeps the log.
func Consumer(store Store) events.Consumer {
	return events.Consumer{Name: ledger.AuditConsumer, Store: func(ctx context.Context, deliveries []events.Delivery) error {
		additions := make([]Addition, len(deliveries))
		for i := range deliveries {
			facts := &deliveries[i].Event.Data
			additions[i] = Addition{deliveries[i].Receipt, entry(deliveries[i].Event), call.Owner(facts.Subject, facts.KeyID, facts.KeyNarrowed), facts.ArgumentsRecorded}
		}
		return store.AppendCalls(ctx, additions)
	}}
}

func entry(event *ledger.Event) Entry {
	facts := &event.Data
	arrived, _ := call.RequestID.Time(facts.RequestID)
	e := Entry{
		RequestID: facts.RequestID, Time: call.Time(arrived), Tenant: facts.Tenant, Transport: facts.Transport,
		KeyID: facts.KeyID, Capability: facts.Capability, Provider: facts.Provider,
		Status: Refused, Outcome: cmp.Or(string(facts.ErrorCode), string(call.Succeeded)),
		DurationMS: facts.DurationMS, InvocationID: facts.InvocationID, ParentID: facts.ParentID,
		Count: max(facts.Count, 1), TargetKeyID: facts.TargetKeyID, ApprovalID: facts.ApprovalID, Subject: facts.Subject,
	}
	switch x := facts.Execution; {
	case event.Type == ledger.TypeSignedIn, event.Type == ledger.TypeSignedOut:
		e.Status, e.Outcome = SignInChange, strings.TrimPrefix(event.Type, ledger.TypeKey)
	case strings.HasPrefix(event.Type, ledger.TypeKey):
		e.Status, e.Outcome = KeyChange, "key_"+strings.TrimPrefix(event.Type, ledger.TypeKey)
	case strings.HasPrefix(event.Type, ledger.TypeApproval):
		e.Status, e.Outcome = Approval, "approval_"+strings.TrimPrefix(event.Type, ledger.TypeApproval)
	case strings.HasPrefix(event.Type, ledger.TypeTool):
		e.Status, e.Outcome = ToolChange, "tool_"+strings.TrimPrefix(event.Type, ledger.TypeTool)
	case strings.HasPrefix(event.Type, ledger.TypeTenant):
		e.Status, e.Outcome = TenantChange, "tenant_"+strings.TrimPrefix(event.Type, ledger.TypeTenant)
	case x == nil:
	case strings.HasPrefix(event.Type, ledger.TypeResolution):
		e.Status, e.Outcome = Resolution, "resolved_"+strings.TrimPrefix(event.Type, ledger.TypeResolution)
		e.InvocationID, e.ExecutionID = x.InvocationID, x.ID
	case event.Type != ledger.TypeRefused:
		e.Status, e.DurationMS, e.Units, e.Cached = string(x.Status), x.DurationMS, x.Usage.Units, x.Cached
		e.InvocationID, e.ExecutionID, e.ParentID, e.ApprovalID = x.InvocationID, x.ID, x.ParentID, x.ApprovalID
	case x.Replayed:
		e.Status, e.ExecutionID = string(call.Succeeded), x.ID
	default:
		e.ExecutionID = x.ID
	}
	return e
}
