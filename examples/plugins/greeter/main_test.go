package main

import (
	"testing"

	"github.com/caphost/caphost/sdk/sdktest"
)

func TestConforms(t *testing.T) { sdktest.Check(t, plugin) }

func TestGreets(t *testing.T) {
	var got Greeting
	err := sdktest.Start(t, plugin).Call("greeter", Query{Name: "Ada"}, &got)
	if err != nil || got.Text != "Hello, Ada!" {
		t.Errorf("got %q, %v", got.Text, err)
	}
}
