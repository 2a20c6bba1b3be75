package console_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const (
	drawing     = `<svg xmlns="http://www.w3.org/2000/svg"><text id="made">a drawing</text></svg>`
	ticketInput = `{"type":"object","required":["body"],"additionalProperties":true,"properties":{
		"body":{"type":"object","properties":{"title":{"type":"string","description":"<b id=made>A title</b>"},"labels":{"type":"array","items":{"type":"string"}}}},
		"due":{"type":["string","null"]}, "owner":{"oneOf":[{"type":"string"},{"type":"integer"}]}, "mixed":{"type":"array"}}}`
)

// helpdesk is someone else's two thousand tools, with markup wherever they can put it.
func helpdesk(t *testing.T) *harness.Listing {
	var picture bytes.Buffer
	must.Succeed(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 640, 48))))
	l := &harness.Listing{Attachments: map[string][]sdk.Attachment{"PATCH /tickets " + markup: {
		sdk.Image("image/png", picture.Bytes()), sdk.Image("image/svg+xml", []byte(drawing)), sdk.Image("image/png", []byte("<html>"+markup)),
		sdk.File("发票 <1>.html", "text/html", []byte(markup)), {URI: "https://files.example/" + markup},
	}}}
	l.Add("desk_edit_ticket", "Edits a ticket.\n"+markup+strings.Repeat("x", 300), true, ticketInput)
	l.Capabilities[0].Origin = "PATCH /tickets " + markup
	for i := range 2000 {
		l.Add(fmt.Sprintf("desk_count_%04d", i), "Counts one queue.", false, "")
		l.Skipped = append(l.Skipped, sdk.Skipped{Origin: fmt.Sprint("GET /old/", i, markup), Reason: "it is " + markup})
	}
	return l
}

func TestOthersToolsInABrowser(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Trusted+helpdesk(t).Block(t, "desk"))
	b := newBrowser(t, h.Status().AdminURL)
	look := func(name string) {
		t.Helper()
		if b.look(name); run(b, chromedp.Evaluate[bool](`document.querySelector("#made, a[href*='files.example']") !== null`)) {
			t.Errorf("in %s, a provider's text became markup", name)
		}
	}
	press := func(selector string) { // A click could land on the button that floats above the form.
		b.tabTo(selector)
		run(b, chromedp.KeyEvent(" "))
	}
	b.open("/try")
	b.signIn(adminKey(h))
	b.fill("#q", "editing tickets")
	b.follow("#choice button")
	b.reads("#found", "desk_edit_ticket action Edits a ticket. "+markup)
	look("tools-found")
	b.follow("#found a")
	press("#arg-body ~ details summary")
	b.reads(".arguments", markup, `"description": "<b id=made>A title</b>"`)
	b.fill("#arg-body", `{"title": "Printer",`+"\n"+`"labels": ["a"]}`)
	b.fill("#arg-owner", "ada")
	b.fill("#arg-mixed", `[1, {"a": 2}]`)
	press("#null-arg-due")
	press("details.whole summary")
	b.fill("#more", `{"x-note": ""`)
	b.follow("#call")
	b.reads(".arguments", "must be one JSON object")
	b.fill("#more", `{"x-note": "", "big": 9007199254740993}`)
	look("tools-form")
	b.follow("#call")
	b.reads("#confirmation", `title "Printer"`, "due null", `x-note ""`)
	b.follow("#change")
	b.follow("#call")
	b.follow("#confirm")
	answer := b.reads("#answer", `"arguments": { "big": 9007199254740993, "body": { "labels": [ "a" ], "title": "Printer" }, "due": null, "mixed": [ 1, { "a": 2 } ], "owner": "ada", "x-note": "" }`,
		"image.png image/png", "image.svg", "发票__1_.html text/html", "a link to https://files.example/"+markup)
	if strings.Contains(answer, "iVBOR") || len(h.Journal("desk")) != 1 {
		t.Errorf("after %d runs, the page says %s", len(h.Journal("desk")), answer)
	}
	run(b, chromedp.Evaluate[bool](`[...document.querySelectorAll("#attachments img")].every(i => i.loading = "eager")`))
	testenv.Eventually(t, func() error {
		return has(run(b, chromedp.Evaluate[string](`"<" + [...document.querySelectorAll("#attachments img")].map(i => i.naturalWidth) + ">"`)), "<640>")
	})
	look("tools-answer")

	b.open("/providers/desk?q=patch")
	b.reads("#skipped", "2000 could not be served", "GET /old/0"+markup+" it is "+markup, "And 1950 more")
	b.reads("#offers", "desk_edit_ticket PATCH /tickets "+markup)
	look("tools-provider")
	b.follow("#offers tbody a")
	b.reads(".arguments", "desk_edit_ticket")
}

func TestOthersTools(t *testing.T) {
	t.Parallel()
	pinned := &harness.Listing{Listing: sdk.Listing{Pinned: true}, Require: []string{"token"}}
	pinned.Add("crm_old", "Old.", false, "")
	config := adminBlock + harness.Trusted + `tenant "reader" { allow = ["*"] }` + helpdesk(t).Block(t, "desk")
	h := harness.Start(t, config+pinned.Block(t, "crm"))
	o, other := signedIn(t, h, adminKey(h)), signedIn(t, h, newKey(h, "Ada", "--admin"))

	t.Run("PagesStaySmall", func(t *testing.T) {
		for _, path := range []string{"/", "/try", "/try?q=count", "/providers", "/providers/desk", "/calls", "/usage"} {
			if size := len(o.expect(http.StatusOK, path, nil).body); size > 100_000 || path != "/" && path != "/providers/desk" && size > 30_000 {
				t.Errorf("%s has %d bytes", path, size)
			}
		}
		o.shows("/try?q=count", "the best of 2000")
		o.shows("/try?tenant=reader&q=ticket", "Find among 2000 capabilities", "Nothing matches")
	})

	t.Run("FilesAreOnlyDownloadedAndOnlyByWhoCalled", func(t *testing.T) {
		const try = "/try?tenant=default&capability=desk_edit_ticket"
		form := o.send(try, url.Values{"arg-body": {"{}"}}).pressing(t, "confirm")
		form.Del("once") // So that another key can send it too.
		files := o.send(try, form).links("/try/default/")
		if len(files) != 4 {
			t.Fatalf("the files are %v", files)
		}
		for i, want := range map[int]string{1: drawing, 2: "<html>" + markup, 3: markup} {
			p := o.expect(http.StatusOK, files[i], nil)
			if p.body != want || p.header.Get("Content-Type") != "application/octet-stream" || !strings.HasPrefix(p.header.Get("Content-Disposition"), "attachment; filename") {
				t.Errorf("%s is %v %s", files[i], p.header, p.body)
			}
		}
		execution := strings.TrimSuffix(files[0], "/attachments/0")
		o.shows(execution, "Attachments image.png")
		for _, place := range []string{"4", "5", "-1", "x"} {
			o.expect(http.StatusNotFound, execution+"/attachments/"+place, nil)
		}
		other.expect(http.StatusNotFound, files[0], nil)
		if p := stranger(t, h).send(files[3], nil); !strings.Contains(p.text(), "Sign in") {
			t.Errorf("a stranger gets %s", p.body)
		}
		if links := other.send(try, form).has(t, "to an earlier call", "image.png").links("/try/default/"); links != nil {
			t.Errorf("another key's replay leads to %v", links)
		}
	})

	t.Run("AProviderSaysWhatWaitsAndWhoLacksWhat", func(t *testing.T) {
		pinned.Add("crm_new", "New.", false, "")
		h.Reconfigure(config + pinned.Block(t, "crm"))
		o.shows("/providers/crm", "Changes that wait 1 in all crm_new added", "caphost tools accept crm", "default , reader it lacks the credentials token")
		must.Succeed(t, has(h.Run("status"), "crm_new (added)", "crm, for each of the tenants default, reader: it lacks", `desk: 2000 skipped; "caphost tools desk" says why`))
	})
}
