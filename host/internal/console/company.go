package console

import (
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"strings"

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
	Here    template.URL
	SignIns []*oauth.SignIn
	Pages   pager
	// Mine and Revoked are ids.
	Mine, Revoked string
	Changes       []audit.Entry
}

func (c *console) listSignIns(v *visit) (_ view, err error) {
	sought, all := v.search(), c.Store.SignIns()
	l, text := signInList{Query: sought.Typed, Here: v.here(), Mine: v.admin.ID}, strings.Join(sought.words, " ")
	l.SignIns, l.Pages, err = listing[*oauth.SignIn]{
		size: pageSize, words: newestFirst, id: func(in *oauth.SignIn) string { return in.ID },
		read: func(at place, limit int) ([]*oauth.SignIn, error) {
			return all.List(v.Context(), store.SignInFilter{Text: text, After: at.past, Before: at.shortOf, Limit: int64(limit)})
		},
	}.page(v, "/sign-ins", "q", l.Query)
	if err != nil {
		return view{}, err
	}
	count, err := all.Count(v.Context(), store.SignInFilter{Text: text})
	if err != nil {
		return view{}, err
	}
	l.Pages.Count = several(count, "sign-in")
	if id := v.word(endedParameter); id != "" {
		if in, err := all.Find(v.Context(), oauth.Lookup{ID: id}); err == nil && in.Revoked {
			l.Revoked = id
		}
	}
	l.Changes, err = c.Store.Calls(v.Context(), call.Filter{Status: audit.SignInChange, Limit: shownChanges})
	return view{Template: "sign-ins", Title: "Sign-ins", Section: "sign-ins", Data: l}, err
}

func (c *console) revokeSignIn(v *visit) (view, error) {
	if err := c.OAuth.Revoke(v.Context(), v.pathID(), v.actor()); errors.Is(err, oauth.ErrNoSignIn) {
		return view{}, refusal{http.StatusNotFound, "There is no such sign-in", "It may have expired. Nothing was revoked."}
	} else if err != nil {
		return view{}, err
	}
	return v.backToList("/sign-ins", v.pathID())
}
