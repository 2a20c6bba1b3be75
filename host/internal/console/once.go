package console

import (
	"bytes"
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/store"
)

// This file makes every form act once. A form is shown with a mark of its own.
// The first request with that mark and those fields claims it in the store, acts,
// and leaves its answer there. Any later one, on any host, gets that answer.

const (
	markField = "once"
	sentPath  = "/sent/"
	// answerWait is how long a request waits for the one that acts, within storeTimeout.
	answerWait = 8 * time.Second
	answerPoll = 50 * time.Millisecond
)

type formStore interface {
	ClaimForm(ctx context.Context, id string, now time.Time) (first bool, err error)
	AnswerForm(ctx context.Context, id string, answer, secret []byte) error
	SentForm(ctx context.Context, id string, now time.Time) (store.SentForm, error)
}

// newMark begins with its time, so that a form is refused before its claim is forgotten.
func newMark() string { return fmt.Sprint(time.Now().Unix(), ".", rand.Text()) }

func tooOld(mark string) bool {
	seconds, _, _ := strings.Cut(mark, ".")
	shown, _ := strconv.ParseInt(seconds, 10, 64) // What is no number is as old as can be.
	return time.Since(time.Unix(shown, 0)) >= store.FormLifetime
}

// formID covers the fields too, so a form that was changed after Back is a new one.
// It is empty for a request without a mark, such as a script's.
func (v *visit) formID() string {
	if v.PostForm.Get(markField) == "" {
		return ""
	}
	sum := hash(v.URL.RequestURI() + "\n" + v.PostForm.Encode())
	return hex.EncodeToString(sum[:16])
}

// once lets a page act for only the first sending of a form.
func (c *console) once(p page) page {
	return func(v *visit) (view, error) {
		id := v.formID()
		if id == "" {
			return p(v)
		}
		if tooOld(v.PostForm.Get(markField)) {
			return view{}, refusal{http.StatusConflict, "That form is too old", "Nothing was changed. Open its page again, and send it from there."}
		}
		// A double click ends the first request, whose work the second one waits for.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), storeTimeout)
		defer cancel()
		first, err := c.Store.ClaimForm(ctx, id, time.Now())
		if err != nil {
			return view{}, err
		}
		if !first {
			return c.answerAgain(v, id)
		}
		v.Request = v.WithContext(ctx)
		shown, err := p(v)
		if err != nil {
			shown = c.refused(v, err)
		}
		if err := c.keepAnswer(v, id, shown); err != nil {
			c.Log.Warn("a form's answer could not be kept", "page", v.Pattern, "error", err)
			return shown, nil
		}
		if shown.WithoutSecret == nil {
			return v.redirect(cmp.Or(shown.Redirect, sentPath+id))
		}
		shown.Address = sentPath + id
		return shown, nil
	}
}

// keptAnswer is a view, with its template already run.
type keptAnswer struct {
	Redirect, Title, Section string
	Status                   int
	Page                     template.HTML
	// Again is when the form was first sent, if this answers a later sending.
	Again time.Time `json:"-"`
}

func (a keptAnswer) view() view {
	return view{Template: "sent", Title: a.Title, Section: a.Section, Status: a.Status, Redirect: a.Redirect, Data: a}
}

// answerKey is made from the sign-in's cookie, which the store does not have. So
// neither another operator nor a copy of the database can read an answer.
func (c *console) answerKey(v *visit, id string) cipher.AEAD {
	key := hash("answer " + id + " " + c.token(v.Request))
	block, _ := aes.NewCipher(key[:])              // The key has the right size.
	aead, _ := cipher.NewGCMWithRandomNonce(block) // The block is AES.
	return aead
}

func (c *console) keepAnswer(v *visit, id string, shown view) (err error) {
	seal := func(shown view) []byte {
		var page bytes.Buffer
		if shown.Redirect == "" {
			err = cmp.Or(err, c.pages[v.admin.Role]()[shown.Template].ExecuteTemplate(&page, "page", shown.Data))
		}
		kept := keptAnswer{Redirect: shown.Redirect, Title: shown.Title, Section: shown.Section, Status: shown.Status, Page: template.HTML(page.String())} //nolint:gosec // A template escaped it.
		return c.answerKey(v, id).Seal(nil, nil, []byte(encode(kept, "")), nil)
	}
	var secret []byte
	answer := seal(shown)
	if shown.WithoutSecret != nil {
		answer, secret = seal(*shown.WithoutSecret), answer
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), storeTimeout) // Try may have used the visit's time.
	defer cancel()
	return c.Store.AnswerForm(ctx, id, answer, secret)
}

func (c *console) openAnswer(v *visit, id string, sealed []byte) (a keptAnswer, ok bool) {
	text, err := c.answerKey(v, id).Open(nil, nil, sealed, nil)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	return a, err == nil
}

// awaitAnswer returns a form once it has an answer, or after answerWait.
func (c *console) awaitAnswer(v *visit, id string) (store.SentForm, error) {
	for until := time.Now().Add(answerWait); ; time.Sleep(answerPoll) {
		form, err := c.Store.SentForm(v.Context(), id, time.Now())
		if err != nil || form.Answer != nil || form.SentAt.IsZero() || time.Now().After(until) {
			return form, err
		}
	}
}

// answerAgain answers a form that has been sent before. Only this shows a secret
// a second time, since the browser drops the first answer of a double click.
func (c *console) answerAgain(v *visit, id string) (view, error) {
	form, err := c.awaitAnswer(v, id)
	if err != nil {
		return view{}, err
	}
	if a, ok := c.openAnswer(v, id, form.SecretAnswer); ok {
		shown := a.view()
		shown.Address = sentPath + id
		return shown, nil
	}
	return v.redirect(sentPath + id + "?again")
}

// sent shows the answer to a form, at an address that can be reloaded and come back to.
func (c *console) sent(v *visit) (view, error) {
	id := v.pathID()
	form, err := c.awaitAnswer(v, id)
	switch {
	case err != nil:
		return view{}, err
	case form.SentAt.IsZero():
		return view{}, refusal{http.StatusNotFound, "That answer is no longer kept", "A form's answer is kept for " + span(store.FormLifetime) + "."}
	case form.Answer == nil:
		v.w.Header().Set("Refresh", "2")
		return view{}, refusal{http.StatusAccepted, "That form has no answer yet",
			"It was sent once, and this page will show its answer. If its host has stopped, none will come: look in the call log for what was done."}
	}
	a, ok := c.openAnswer(v, id, form.Answer)
	if !ok {
		return view{}, refusal{http.StatusConflict, "That form has already been sent", "Nothing was done again. Its answer is shown only within the sign-in that sent it."}
	}
	if v.Form.Has("again") {
		a.Again = form.SentAt
	}
	return a.view(), nil
}

// wasSent reports whether the visit's form has been claimed, if the store can say.
func (c *console) wasSent(v *visit) bool {
	id := v.formID()
	if id == "" {
		return false
	}
	form, err := c.Store.SentForm(v.Context(), id, time.Now())
	return err == nil && !form.SentAt.IsZero()
}
