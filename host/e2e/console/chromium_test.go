package console_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/caphost/caphost/host/internal/harness/chromium"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// browser is one tab of a real Chromium, which can reach only loopback.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

func newBrowser(t *testing.T, url string) *browser {
	return &browser{t, chromium.Start(t), url}
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// goes runs steps that lead to another page, and returns its status.
func (b *browser) goes(steps ...chromedp.Action[chromedp.Void]) int64 {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, steps...)
	if err != nil {
		b.t.Fatal(err)
	}
	return response.Status
}

// open asks for no response: there is none if the page before it was just refreshing itself.
func (b *browser) open(path string) { b.t.Helper(); run(b, chromedp.Navigate(b.url+path)) }

func (b *browser) follow(selector string) int64 {
	b.t.Helper()
	return b.goes(chromedp.Click(chromedp.CSS(selector)))
}

// fill replaces what a field holds by typing.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q).value = ''", selector)))
	run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b *browser) signIn(key string) {
	b.t.Helper()
	b.fill("#key", key)
	b.goes(chromedp.KeyEvent(kb.Enter))
}

// tabTo presses Tab until the focus is on what selector names.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for range 60 {
		if run(b, chromedp.Evaluate[bool](fmt.Sprintf("document.activeElement.matches(%q)", selector))) {
			return
		}
		run(b, chromedp.KeyEvent(kb.Tab))
	}
	b.t.Fatalf("the keyboard does not reach %s", selector)
}

// reads waits, across any reload, until an element has the wanted parts, and returns its text.
func (b *browser) reads(selector string, want ...string) (text string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() (err error) {
		if text, err = chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q).innerText", selector))); err != nil {
			return err
		}
		text = strings.Join(strings.Fields(text), " ")
		return has(text, want...)
	})
	return text
}
