package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// searchedDecisions bounds the search of the call log for an approval that has gone.
const searchedDecisions = 1000

type approvalCard struct {
	*ledger.Approval
	Caller caller
	Shown  shownArguments
	// Own means that whoever is signed in made the call.
	Own bool
	// Typed and Problem are set if a denial's reason was refused.
	Typed, Problem string
}

func newApprovalCard(v *visit, names keyNames, a ledger.Approval, show func([]byte) shownArguments) approvalCard {
	return approvalCard{Approval: &a, Caller: names.caller(a.Origin), Shown: show(a.Arguments), Own: v.admin.made(a.KeyID, a.Subject)}
}

func (c *console) approval(v *visit) (view, error) { return c.showApproval(v, "") }

// showApproval shows one approval with all its arguments.
func (c *console) showApproval(v *visit, problem string) (view, error) {
	names, err := c.keyNames(v)
	if err != nil {
		return view{}, err
	}
	found, err := c.Store.WaitingApproval(v.Context(), v.pathID())
	if errors.Is(err, ledger.ErrNoApproval) {
		return c.notWaiting(v, names)
	} else if err != nil {
		return view{}, err
	}
	card, shown := newApprovalCard(v, names, found, allArguments), view{Template: "approval", Title: "Approve or deny", Section: "pending"}
	if problem != "" {
		card.Typed, card.Problem, shown.Status = v.PostForm.Get("reason"), problem, http.StatusBadRequest
	}
	shown.Data = card
	return shown, nil
}

func (c *console) decide(v *visit) (view, error) {
	decision, reason := call.ApprovalStatus(v.PostForm.Get("decision")), ""
	switch decision {
	case call.Approved:
	case call.Denied:
		if reason = strings.TrimSpace(v.PostForm.Get("reason")); reason == "" {
			return c.showApproval(v, "a denial needs a reason, which the caller is told")
		}
	default:
		return view{}, refusal{http.StatusBadRequest, "That form neither approves nor denies", "Nothing was changed."}
	}
	names, err := c.keyNames(v)
	if err != nil {
		return view{}, err
	}
	a, err := c.Store.Decide(v.Context(), v.pathID(), decision, reason, v.actor())
	what := fmt.Sprintf("The call of %s by %s", a.Capability, a.Tenant)
	switch {
	case errors.Is(err, ledger.ErrReason):
		return c.showApproval(v, err.Error())
	case errors.Is(err, ledger.ErrNoApproval):
		return c.notWaiting(v, names)
	case errors.Is(err, ledger.ErrOwnCall):
		return verdict{"bad", "You cannot approve your own call", what + " was made by you, and still waits. Ask someone else to approve it."}.view(http.StatusForbidden)
	case errors.Is(err, ledger.ErrDecided):
		text := fmt.Sprintf("%s was %s %s. This form changed nothing.", what, a.Status, names.decider(v, a.DecidedBy))
		if a.Reason != "" {
			text += " The reason: " + a.Reason
		}
		return verdict{"warn", "Already " + string(a.Status), text}.view(http.StatusConflict)
	case err != nil:
		return view{}, err
	case decision == call.Denied:
		return verdict{"plain", "Denied", what + " does not run. Its caller gets your reason when it sends the call again."}.view(http.StatusOK)
	}
	return verdict{"good", "Approved", what + " runs once, when its caller sends it again."}.view(http.StatusOK)
}

// decider says who decided, from an admin key's id, a person's subject, or "cli".
func (n keyNames) decider(v *visit, by string) string {
	switch by {
	case "", "cli":
		return "on the command line"
	case v.admin.ID, v.admin.Subject.Sub:
		return "by you"
	}
	return "by " + cmp.Or(n[by], by)
}

// notWaiting answers for an approval that has been decided, used or has
// expired. The call log remembers a decision after the approval has gone.
func (c *console) notWaiting(v *visit, names keyNames) (view, error) {
	asked, isID := call.ApprovalID.Time(v.pathID())
	if !isID {
		return view{}, refusal{http.StatusNotFound, "That is not an approval's id", "Such an id begins with apr_."}
	}
	entries, err := c.Store.Calls(v.Context(), call.Filter{Status: audit.Approval, Since: asked, Limit: searchedDecisions})
	if err != nil {
		return view{}, err
	}
	status, unchanged := http.StatusOK, ""
	if v.Method == http.MethodPost {
		status, unchanged = http.StatusConflict, " This form changed nothing."
	}
	for _, e := range entries {
		if decision := call.ApprovalStatus(strings.TrimPrefix(e.Outcome, "approval_")); e.ApprovalID == v.pathID() && (decision == call.Approved || decision == call.Denied) {
			text := fmt.Sprintf("The call of %s by %s was %s %s.", e.Capability, e.Tenant, decision, names.decider(v, cmp.Or(e.KeyID, e.Sub)))
			return verdict{"warn", "Already " + string(decision), text + unchanged}.view(status)
		}
	}
	return verdict{"warn", "No longer waiting", "This call has been decided, or has expired." + unchanged}.view(status)
}
