package console_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

const listed = 110 // more than two pages

func (s *site) fillLists() {
	admin, client := s.one.Admin(), s.one.NewClient("globex")
	for i := range listed {
		admin.Expect(http.StatusCreated, http.MethodPut, fmt.Sprint("/tenants/listed-", i), `{}`)
		s.newKey(`{"tenant":"globex","name":"listed"}`)
		client.Expect(call.NotFound, harness.HTTP, "listed", `{}`)
		if i < 45 {
			s.one.Client().Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", fmt.Sprintf(`{"invocation_id":"1","order":"%d"}`, i))
			s.one.Client().Expect(call.OutcomeUnknown, harness.HTTP, "shop_label", fmt.Sprintf(`{"invocation_id":"listed%d","order":"%[1]d","do":"fail"}`, i))
			s.one.Client().Expect("", harness.HTTP, "shop_label", fmt.Sprintf(`{"invocation_id":"good%d","order":"good"}`, i)) // The circuit stays closed.
		}
	}
	s.one.Settle()
}

// turn returns the address of the link with a rel, in the first pager whose links have a part.
func (p page) turn(rel, part string) string {
	for _, a := range p.all("a") {
		if href := attribute(a, "href"); attribute(a, "rel") == rel && strings.Contains(href, part) {
			return href
		}
	}
	return ""
}

func (s *site) everyListGoesBothWays(t *testing.T) {
	o := s.signedIn(t)
	for _, l := range []struct{ path, anchor, row, count string }{
		{"/pending", "#approvals", `id="apr_\w+"`, "45 approvals"},
		{"/pending", "#actions", `id="exe_\w+"`, "45 actions"},
		{"/tenants?q=listed", "", `href="/tenants/[\w-]+"`, "110 tenants"},
		{"/calls?capability=listed&tenant=globex", "", `href="/calls/\w+"`, "110 calls"},
		{"/keys?q=listed&state=active&tenant=globex", "", `<dialog id="\w+"`, "110 keys"},
		{"/providers/desk?q=listed", "", `capability=desk_\w+`, "110 capabilities"},
	} {
		walk := func(from, rel string) (pages [][]string, last string) {
			for next := from; next != ""; {
				p := o.expect(http.StatusOK, next, nil).has(t, l.count)
				pages, last, next = append(pages, regexp.MustCompile(l.row).FindAllString(p.body, -1)), next, p.turn(rel, l.anchor)
			}
			return pages, last
		}
		forth, last := walk(l.path, "next")
		back, _ := walk(last, "prev")
		slices.Reverse(back)
		rows := slices.Compact(slices.Sorted(slices.Values(slices.Concat(forth...))))
		if len(forth) != 3 || !slices.EqualFunc(forth, back, slices.Equal) || !strings.HasPrefix(l.count, fmt.Sprint(len(rows), " ")) {
			t.Errorf("%s has %d rows: forth %v, and back %v", l.path, len(rows), forth, back)
		}
	}
}

func (s *site) listsKeepTheirPlace(t *testing.T, b *browser, _ string) {
	turn := func(rel string) { b.goes(b.aim("[rel=" + rel + "]")) }
	b.open("/calls?capability=listed&tenant=globex")
	first := b.address()
	turn("next")
	second := b.address()
	b.look("calls-paged")
	b.follow("#calls a")
	if b.follow(".back"); b.address() != second {
		t.Errorf("the way back to %s leads to %s", second, b.address())
	}
	turn("prev")
	if b.says(".pages", "110 calls Older"); !strings.HasSuffix(b.address(), strings.TrimPrefix(first, "/calls?")) {
		t.Errorf("Newer leads to %s", b.address())
	}

	// Revoking keeps the page and its filters.
	b.open("/keys?q=listed&state=active&tenant=globex")
	turn("next")
	page, doomed := b.address(), b.reads("#keys tbody code")
	b.press("#keys .quiet")
	b.goes(b.aim("dialog[open] .primary"))
	if b.says("main", "Revoked listed", doomed, "109 keys"); strings.Replace(b.address(), "ended="+doomed+"&", "", 1) != page {
		t.Errorf("revoking on %s led to %s", page, b.address())
	}
	b.look("keys-revoked")
	s.newKey(`{"tenant":"globex","name":"listed"}`)

	id := s.one.Client().Expect("", harness.HTTP, "desk_list", `{}`).RequestID
	s.one.Settle()
	b.open("/calls")
	b.fill("#id", ` "`+id+`",`)
	b.goes(chromedp.KeyEvent(kb.Enter))
	b.says("main", id, "desk_list")
}
