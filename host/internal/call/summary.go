package call

import "time"

// Summary is how a call ended, for metrics and traces. Every name in it is one
// that the operator or a plugin chose, never one that a caller made up.
type Summary struct {
	Tenant string
	// Capability is empty if the host has none of the name that was asked for.
	Capability string
	// Code is empty for a success.
	Code     Code
	Duration time.Duration

	// The rest is zero unless the call made an execution.
	ExecutionID string
	Provider    string
	Status      Status
	Cached      bool
	Units       int64
}

// Outcome is the code's name, or "succeeded" for the empty code.
func (c Code) Outcome() string {
	if c == "" {
		return string(Succeeded)
	}
	return string(c)
}
