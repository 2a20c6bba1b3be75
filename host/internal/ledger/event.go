package ledger

import (
	"cmp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/call"
)

// The types of event. An event's subject is its type and then its tenant.
const (
	TypeAdmitted   = "caphost.admission.admitted"
	TypeRefused    = "caphost.admission.refused"
	TypeExecution  = "caphost.execution." // and the final status
	TypeKey        = "caphost.key."
	TypeKeyCreated = TypeKey + "created"
	TypeKeyRevoked = TypeKey + "revoked"
	// These two are under TypeKey, which every release's stream and consumers take.
	TypeSignedIn   = TypeKey + "signed_in"
	TypeSignedOut  = TypeKey + "signed_out"
	TypeApproval   = "caphost.approval."   // and requested, approved or denied
	TypeResolution = "caphost.resolution." // and the finding
	TypeTool       = "caphost.tool."       // and what happened to it
	TypeTenant     = "caphost.tenant."     // and created, changed or deleted

	TypeQuotaReached = "caphost.quota.reached"
)

// Event is a CloudEvents 1.0 event. Its id derives from what it reports, so it
// is the same on every delivery.
type Event struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Time        call.Time `json:"time"`
	Traceparent string    `json:"traceparent,omitzero"`
	Tracestate  string    `json:"tracestate,omitzero"`
	Data        Facts     `json:"data"`
	// Recorded is as in a Record. It is no part of what is published.
	Recorded []byte `json:"-"`
}

// Facts is an event's data. It never holds arguments, a result or a secret.
type Facts struct {
	RequestID       string    `json:"request_id"`
	Tenant          string    `json:"tenant"`
	KeyID           string    `json:"key_id,omitzero"`
	Transport       string    `json:"transport,omitzero"`
	Capability      string    `json:"capability,omitzero"`
	Provider        string    `json:"provider,omitzero"`
	ErrorCode       call.Code `json:"error_code,omitzero"`
	ArgumentsDigest string    `json:"arguments_digest,omitzero"`
	call.Subject
	// KeyNarrowed says that the key has grants of its own.
	KeyNarrowed bool `json:"key_narrowed,omitzero"`
	// ArgumentsRecorded says that the call log has the arguments.
	ArgumentsRecorded bool `json:"arguments_recorded,omitzero"`
	// Execution is, in a refusal, the earlier one that has the invocation id.
	Execution *call.Execution `json:"execution,omitzero"`

	// These are for refusals, which have no execution of their own.
	InvocationID string `json:"invocation_id,omitzero"`
	ParentID     string `json:"parent_id,omitzero"`
	DurationMS   int64  `json:"duration_ms,omitzero"`
	// Count is how many calls, or tools, the event stands for.
	Count int64 `json:"count,omitzero"`

	// TargetKeyID is the key that was created or revoked.
	TargetKeyID string `json:"target_key_id,omitzero"`
	// ApprovalID is the approval that was asked for or decided.
	ApprovalID string     `json:"approval_id,omitzero"`
	Quota      *QuotaMark `json:"quota,omitzero"`
}

// QuotaMark is the share of a quota that a tenant has just reached.
type QuotaMark struct {
	Percent int64  `json:"percent"`
	Limit   int64  `json:"limit"`
	Used    int64  `json:"used"`
	Period  string `json:"period"`
}

// NewEvent makes an event about a request, which can have one of each type.
func NewEvent(eventType string, at time.Time, origin Origin, facts Facts) *Event {
	facts.RequestID, facts.Tenant, facts.KeyID, facts.Transport = origin.RequestID, origin.Tenant, origin.KeyID, origin.Transport
	facts.Subject, facts.KeyNarrowed = origin.Subject, origin.Narrowed
	about := origin.RequestID
	if facts.Execution != nil && eventType != TypeRefused {
		about = facts.Execution.ID
	}
	return &Event{
		SpecVersion: "1.0", ID: about + eventType[strings.LastIndexByte(eventType, '.'):], Source: "caphost",
		Type: eventType, Time: call.Time(at), Traceparent: origin.Traceparent, Tracestate: origin.Tracestate, Data: facts,
	}
}

// event reports the record as it stands: admitted, or ended.
func (r *Record) event() *Event {
	e := &r.Execution
	facts := Facts{Capability: e.Capability, Provider: e.Provider, ErrorCode: e.ErrorCode, ArgumentsDigest: r.Digest, ArgumentsRecorded: r.Recorded != nil, Execution: e}
	if e.Status == call.Running {
		return NewEvent(TypeAdmitted, time.Time(e.StartedAt), r.Origin, facts)
	}
	return NewEvent(TypeExecution+string(e.Status), time.Time(e.FinishedAt), r.Origin, facts)
}

// Message returns the event ready for the outbox.
func (e *Event) Message() Message {
	data, _ := json.Marshal(e, jsontext.AllowInvalidUTF8(true)) // No field can fail to encode.
	return e.message(data)
}

// executionMessage is Message, faster, for an event that Record.event made.
func (e *Event) executionMessage() Message {
	f := &e.Data
	return e.message(append(make(call.Object, 0, 896), '{').
		Text("specversion", e.SpecVersion).Text("id", e.ID).Text("source", e.Source).Text("type", e.Type).Time("time", e.Time).
		TextIfAny("traceparent", e.Traceparent).TextIfAny("tracestate", e.Tracestate).
		Open("data").Text("request_id", f.RequestID).Text("tenant", f.Tenant).TextIfAny("key_id", f.KeyID).TextIfAny("transport", f.Transport).
		TextIfAny("capability", f.Capability).TextIfAny("provider", f.Provider).TextIfAny("error_code", string(f.ErrorCode)).
		TextIfAny("arguments_digest", f.ArgumentsDigest).Subject(f.Subject).
		Flag("key_narrowed", f.KeyNarrowed).Flag("arguments_recorded", f.ArgumentsRecorded).Execution(f.Execution).Close().Close())
}

func (e *Event) message(data []byte) Message {
	// No tenant can be called "$admin", and an admin key belongs to none.
	return Message{ID: e.ID, Subject: e.Type + "." + cmp.Or(e.Data.Tenant, "$admin"), Data: data}
}
