package console

import (
	"errors"
	"io/fs"
	"net/http"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/store"
)

// Style returns files whose folder static has the console's look, for pages elsewhere.
func Style() fs.FS { return files }

// explained makes a refusal of package oauth's into one of the console's.
func explained(err error) error {
	if r, ok := errors.AsType[oauth.Refusal](err); ok {
		return refusal{r.Status, r.Title, r.Advice}
	}
	return err
}

// leave and arrive are the two halves of a sign-in with the company's provider.
func (c *console) leave(v *visit) (view, error) {
	return view{}, explained(c.OAuth.LeaveConsole(v.w, v.Request, v.Form.Get("next")))
}

func (c *console) arrive(v *visit) (view, error) {
	token, next, err := c.OAuth.ArriveAtConsole(v.w, v.Request, signInLifetime)
	if err != nil {
		return view{}, explained(err)
	}
	http.SetCookie(v.w, c.cookie(v.Request, token, signInLifetime))
	return v.redirect(localPath(next))
}

type signInList struct {
	Query   string
	SignIns []*oauth.SignIn
	Mine    string // an id
	Next    string // a link
	Changes []audit.Entry
}

func (c *console) listSignIns(v *visit) (_ view, err error) {
	l := signInList{Query: v.word("q"), Mine: v.admin.ID}
	l.SignIns, err = c.Store.SignIns().List(v.Context(), store.SignInFilter{Text: l.Query, After: v.word("after"), Limit: pageSize + 1})
	if err != nil {
		return view{}, err
	}
	l.Changes, err = c.Store.Calls(v.Context(), call.Filter{Status: audit.SignInChange, Limit: shownChanges})
	if len(l.SignIns) > pageSize {
		l.SignIns = l.SignIns[:pageSize]
		l.Next = link("/sign-ins", "q", l.Query, "after", l.SignIns[pageSize-1].ID)
	}
	return view{Template: "sign-ins", Title: "Sign-ins", Section: "sign-ins", Data: l}, err
}

func (c *console) revokeSignIn(v *visit) (view, error) {
	if err := c.OAuth.Revoke(v.Context(), v.pathID(), v.actor()); errors.Is(err, oauth.ErrNoSignIn) {
		return view{}, refusal{http.StatusNotFound, "There is no such sign-in", "It may have expired. Nothing was revoked."}
	} else if err != nil {
		return view{}, err
	}
	return v.redirect(link("/sign-ins", "q", v.word("q")))
}
