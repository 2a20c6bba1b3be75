package sdktest_test

import (
	"context"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/sdktest"
)

func TestCredentialsReachBothThePluginAndItsCalls(t *testing.T) {
	type seen struct {
		AtStart string `json:"at_start" doc:"The process's own token."`
		InCall  string `json:"in_call" doc:"The caller's token."`
	}
	var atStart string
	plugin := sdk.New("tokens",
		sdk.Settings(func(ctx context.Context, setup sdk.Setup, _ struct{}) (sdk.Limits, error) {
			setup.Require("token")
			atStart = sdk.Credential(ctx, "token").Reveal()
			return sdk.Limits{}, nil
		}),
		sdk.Capability("tokens", "Says which tokens it was given.", func(ctx context.Context, _ struct{}) (seen, error) {
			return seen{atStart, sdk.Credential(ctx, "token").Reveal()}, nil
		}))
	var got seen
	err := sdktest.Start(t, plugin, sdktest.Credentials(map[string]string{"token": "sesame"})).Call("tokens", struct{}{}, &got)
	if want := (seen{"sesame", "sesame"}); err != nil || got != want {
		t.Errorf("got %+v, want %+v (error: %v)", got, want, err)
	}
}
