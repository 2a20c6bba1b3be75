package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

const longTenant = "a-tenant-with-the-longest-name-that-anyone-would-ever-give-to-it"

// TestDoingThings shares two hosts and a browser, since starting them takes longest.
func TestDoingThings(t *testing.T) {
	t.Parallel()
	desk := &harness.Listing{}
	for i := range listed {
		desk.Add(fmt.Sprint("desk_listed_", i), "Counts one queue.", false, "")
	}
	desk.Add("desk_list", "Lists tickets.", false, `{"type":"object","additionalProperties":true,"properties":{"cursor":{"type":"string"}}}`)
	s := newSite(t, adminBlock+"oauth {}\n"+harness.Trusted+harness.Fixture("first", `calls = ["echo/second"]`, "units = 0")+harness.Fixture("second", "units = 6")+
		harness.Shop(t, "shop", "", needsApproval)+desk.Block(t, "desk")+`
		tenant "globex" { allow = ["*"] }
		tenant "`+longTenant+`" { allow = ["*"] }`)
	b := s.browser(t)
	b.onBothScreens(t, "EveryFormActsOnce", s.everyFormActsOnce)
	b.onBothScreens(t, "DialogsAreModal", s.dialogsAreModal)
	b.onBothScreens(t, "KeysAreFound", s.keysAreFound)
	b.onBothScreens(t, "TryKeepsItsAnswers", s.tryKeepsItsAnswers)
	s.fillLists()
	t.Run("EveryListGoesBothWays", s.everyListGoesBothWays)
	b.onBothScreens(t, "ListsKeepTheirPlace", s.listsKeepTheirPlace)
	t.Run("IDsMayComeWithQuotes", s.idsMayComeWithQuotes)
	t.Run("AFormSentToBothHostsAtOnce", s.aFormSentToBothHostsAtOnce)
	t.Run("NoSecretGoesIntoAnAddress", s.noSecretGoesIntoAnAddress)
	t.Run("ASignInEndsOnEveryHost", s.aSignInEndsOnEveryHost)
	b.onBothScreens(t, "ADownloadSaysThatTheSignInHasEnded", s.aDownloadSaysThatTheSignInHasEnded)
}

func (s *site) newKey(fields string) (made struct{ ID, Secret string }) {
	body := s.one.Admin().Expect(http.StatusCreated, http.MethodPost, "/keys", fields).Body
	return must.Decode[struct{ Data struct{ ID, Secret string } }](s.one.T, string(body)).Data
}

func (s *site) signedIn(t *testing.T) *operator {
	o := s.at(t, s.url)
	o.expect(http.StatusOK, "/sign-in", url.Values{"key": {adminKey(s.one)}})
	return o
}

func (s *site) runs(provider string) int {
	return len(s.one.Journal(provider)) + len(s.two.Journal(provider))
}
