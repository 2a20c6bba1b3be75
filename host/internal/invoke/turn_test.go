package invoke

import (
	"testing"

	"github.com/caphost/caphost/host/internal/call"
)

func TestATimeoutsHeadlineLeavesOutGosWordsForIt(t *testing.T) {
	for cause, want := range map[string]string{
		"the API is silent: context deadline exceeded": "it ran out of time: the API is silent",
		"the API is silent\ngoroutine 1":               "it ran out of time: the API is silent",
	} {
		timedOut := turn{err: &call.Error{Code: call.ProviderTimeout}, fault: call.ProviderTimeout, cause: cause}
		if got := timedOut.headline(); got != want {
			t.Errorf("%q gives %q", cause, got)
		}
	}
}
