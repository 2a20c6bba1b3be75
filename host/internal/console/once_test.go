package console

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caphost/caphost/host/internal/store"
)

// oneForm is a store with a form whose answer comes at a set time.
type oneForm struct {
	Store
	sentAt, answeredAt time.Time
	answer             []byte
}

func (*oneForm) ID() string { return "0123456789abcdef" }

func (s *oneForm) SentForm(_ context.Context, _ string, now time.Time) (store.SentForm, error) {
	if now.Before(s.answeredAt) {
		return store.SentForm{SentAt: s.sentAt}, nil
	}
	return store.SentForm{SentAt: s.sentAt, Answer: s.answer}, nil
}

func TestAFormWithNoAnswerYetSaysSoAndAsksAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		form := &oneForm{sentAt: time.Now(), answeredAt: time.Now().Add(answerWait * 3 / 2)}
		c := &console{Host: Host{Store: form}}
		request := httptest.NewRequest(http.MethodGet, sentPath+"form", nil)
		request.SetPathValue("id", "form")
		form.answer = c.answerKey(&visit{Request: request}, "form").Seal(nil, nil, []byte(encode(keptAnswer{Title: "Done"}, "")), nil)
		open := func() (shown view, refresh string, err error) {
			w := httptest.NewRecorder()
			shown, err = c.sent(&visit{Request: request, w: w})
			return shown, w.Header().Get("Refresh"), err
		}

		_, refresh, err := open()
		if told, _ := errors.AsType[refusal](err); told.status != http.StatusAccepted || told.Title != "That form has no answer yet" || refresh == "" {
			t.Errorf("before the answer, the page is %+v with Refresh %q", err, refresh)
		}
		shown, refresh, err := open()
		if late := time.Since(form.answeredAt); err != nil || shown.Title != "Done" || refresh != "" || late > answerPoll {
			t.Errorf("%v after the answer, the page is %q with Refresh %q: %v", late, shown.Title, refresh, err)
		}
	})
}
