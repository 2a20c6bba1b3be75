package hosting_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

type query struct {
	Name  string `json:"name" doc:"Who."`
	Times int    `json:"times" default:"2"`
}

type reply struct {
	Names []string `json:"names"`
	None  []string `json:"none"`
	Maybe *int     `json:"maybe"`
}

func TestMain(m *testing.M) {
	if os.Getenv(protocol.Handshake.MagicCookieKey) != "" {
		sdk.Serve(sdk.New("repeater", sdk.Capability("repeat", "Repeats a name.", func(_ context.Context, q query) (reply, error) {
			names := make([]string, q.Times)
			for i := range names {
				names[i] = q.Name
			}
			return reply{Names: names}, nil
		})))
	}
	os.Exit(m.Run())
}

func TestPanicFailsOneCall(t *testing.T) {
	p, err := hosting.Launch(t.Context(), hosting.Spec{Command: []string{os.Args[0]}})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stop()
	call := func(arguments string) ([]byte, error) {
		return p.Call(t.Context(), &protocol.CallRequest{Capability: "repeat", Arguments: []byte(arguments), TimeoutMs: 60_000}, nil)
	}
	_, err = call(`{"name":"a","times":-1}`)
	if f, ok := errors.AsType[*hosting.Failure](err); !ok || f.Code != "provider_failed" || f.Message != "" {
		t.Errorf("a panic gave %#v, want provider_failed with no public message", err)
	}
	result, err := call(`{"name":"a"}`)
	if want := `{"names":["a","a"],"none":[]}`; err != nil || string(result) != want {
		t.Errorf("got %s, %v; want %s", result, err, want)
	}
}
