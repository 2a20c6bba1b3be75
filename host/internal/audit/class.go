package audit

import (
	"slices"

	"github.com/caphost/caphost/host/internal/call"
)

// Every figure, bar and filter of the console puts a call in one of four classes:
// succeeded, failed, Declined or Refused.

// Declined is an execution that ended in an error by no fault of its provider's.
const Declined = "declined"

// DeclinedCodes are the errors of such executions.
var DeclinedCodes = []call.Code{
	call.InvalidArgument, call.NotCovered, call.RequestRejected, call.Cancelled, call.QuotaExceeded, call.ApprovalRequired, call.ApprovalDenied,
}

// Class is that of an entry which is a call. An unknown execution has failed.
func (e *Entry) Class() string {
	switch {
	case e.Status == string(call.Failed) && slices.Contains(DeclinedCodes, call.Code(e.Outcome)):
		return Declined
	case e.Status == string(call.Unknown):
		return string(call.Failed)
	}
	return e.Status
}

// The log can also be filtered by these, and by Declined, in place of a status.
const (
	// FailedClass selects the class, where "failed" selects the status.
	FailedClass = "failed or unknown"
	// Errors is every call that did not succeed.
	Errors = "errors"
	// Admitted is every call that was not refused.
	Admitted = "admitted"
	// Charged is every call that cost units.
	Charged = "charged"
)
