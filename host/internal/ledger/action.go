package ledger

import (
	"errors"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// Guard keeps an action from running again under a new id. The zero Guard allows all.
type Guard struct {
	// Window is how long a success counts.
	Window time.Duration
	// RepeatOf names the success that the caller means to repeat, or is AnySuccess.
	RepeatOf string
}

// AnySuccess is the RepeatOf of a child whose parent is a deliberate repeat.
const AnySuccess = "*"

// Match is the earlier action with the same fingerprint that decides a new
// one: one that is open if there is any, or else the newest that took effect
// within the window. The zero Match is none.
type Match struct {
	ExecutionID string
	// Open means running, or unknown and not resolved.
	Open bool
}

// Allows reports whether an action may run after m.
func (g Guard) Allows(m Match) bool {
	return g.Window == 0 || m == Match{} || !m.Open && (g.RepeatOf == m.ExecutionID || g.RepeatOf == AnySuccess)
}

// Unresolved is an action whose outcome is unknown, as the person who must find it out sees it.
type Unresolved struct {
	Origin
	Execution call.Execution
	Arguments []byte
	Failure   Failure
}

// Why says what left the outcome unknown, and where to learn more.
func (u Unresolved) Why() string {
	if u.Failure.Message == "" {
		return "its host stopped, or could not record the outcome"
	}
	if causes := u.Failure.Causes; causes != nil {
		return u.Failure.Message + "; the cause: " + causes[len(causes)-1].Text
	}
	return u.Failure.Message + "; the host's log has the cause, under " + u.RequestID
}

// Refusals of a resolution, beside ErrNotFound.
var (
	ErrNotUnknown = errors.New("only an action whose status is unknown can be resolved")
	ErrResolved   = errors.New("it has already been resolved")
)
