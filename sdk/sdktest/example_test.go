package sdktest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/sdktest"
)

type Text struct {
	Text string `json:"text" doc:"Any text."`
}

func shout(_ context.Context, in Text) (Text, error) { return Text{strings.ToUpper(in.Text)}, nil }

var plugin = sdk.New("shouter", sdk.Capability("shout", "Puts a text in capitals.", shout, Text{"hello"}))

func ExampleCheck() {
	_ = func(t *testing.T) { // TestConforms
		sdktest.Check(t, plugin, sdktest.Example("shout", Text{"straße"}))
	}
}

func ExampleStart() {
	_ = func(t *testing.T) { // TestShouts
		var got Text
		if err := sdktest.Start(t, plugin).Call("shout", Text{"hello"}, &got); err != nil || got.Text != "HELLO" {
			t.Errorf("got %q, %v", got.Text, err)
		}
	}
}
