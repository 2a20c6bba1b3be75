package main

import (
	"errors"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/sdktest"
)

var (
	templates = sdktest.Settings(map[string]any{"folder": "testdata"})
	toAda     = map[string]string{"name": "Ada", "order": "7"}
)

func TestConforms(t *testing.T) {
	sdktest.Check(t, plugin, templates, sdktest.Example("letter_shipped", toAda))
}

func TestEachFieldIsRequired(t *testing.T) {
	letters := sdktest.Start(t, plugin, templates)
	var got struct{ Words int }
	if err := letters.Call("letter_shipped", toAda, &got); err != nil || got.Words != 9 {
		t.Errorf("got %d words, %v", got.Words, err)
	}
	err := letters.Call("letter_shipped", map[string]string{"name": "Ada"}, &got)
	if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Kind != sdk.KindInvalidArgument {
		t.Errorf("without an order: %v", err)
	}
}
