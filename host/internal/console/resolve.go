package console

import (
	"errors"
	"net/http"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

type actionCard struct {
	ledger.Unresolved
	Caller caller
	Shown  shownArguments
}

func newActionCard(names keyNames, u ledger.Unresolved, show func([]byte) shownArguments) actionCard {
	return actionCard{u, names.caller(u.Origin), show(u.Arguments)}
}

// unknownAction shows one unknown action with all its arguments.
func (c *console) unknownAction(v *visit) (view, error) {
	found, err := c.Store.UnresolvedAction(v.Context(), v.pathID())
	if errors.Is(err, ledger.ErrNotFound) {
		return v.redirect(link("/calls", "id", v.pathID())) // That page has its resolution.
	} else if err != nil {
		return view{}, err
	}
	names, err := c.keyNames(v)
	return view{Template: "resolve", Title: "Resolve an action", Section: "pending", Data: newActionCard(names, found, allArguments)}, err
}

func unresolved(e call.Execution) bool {
	return e.Effect == call.Action && e.Status == call.Unknown && e.Resolution.Outcome == ""
}

func finding(f call.Finding) string {
	if f == call.Ran {
		return "it ran"
	}
	return "it did not run"
}

func (c *console) resolve(v *visit) (view, error) {
	found := call.Finding(v.PostForm.Get("finding"))
	if found != call.Ran && found != call.NotRun {
		return view{}, refusal{http.StatusBadRequest, "That form does not say whether the action ran", "Nothing was changed."}
	}
	switch e, err := c.Store.Resolve(v.Context(), v.pathID(), found, v.actor()); {
	case errors.Is(err, ledger.ErrNotFound):
		return view{}, refusal{http.StatusNotFound, "There is no such action", "Nothing was changed. Once it is resolved, an action is kept only for ledger.retention."}
	case errors.Is(err, ledger.ErrNotUnknown):
		return verdict{"warn", "Nothing to resolve", "The status of this call of " + e.Capability + " is " + string(e.Status) + ". This form changed nothing."}.view(http.StatusConflict)
	case errors.Is(err, ledger.ErrResolved):
		return verdict{"warn", "Already resolved: " + finding(e.Resolution.Outcome), "This call of " + e.Capability + " can be resolved only once. This form changed nothing."}.view(http.StatusConflict)
	case err != nil:
		return view{}, err
	case found == call.Ran:
		return verdict{"good", "Resolved: " + finding(found), "This call of " + e.Capability + " counts as a success from now."}.view(http.StatusOK)
	default:
		return verdict{"good", "Resolved: " + finding(found), "Its caller can send this call of " + e.Capability + " again, with a new invocation id."}.view(http.StatusOK)
	}
}
