package upkeep_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/upkeep"
)

func state(b *upkeep.Board, task upkeep.Task) upkeep.State {
	states := b.States()
	return states[slices.IndexFunc(states, func(s upkeep.State) bool { return s.Task == task })]
}

func TestAFailureIsLoudForAsLongAsItRecurs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		b := upkeep.New(hclog.New(&hclog.LoggerOptions{Output: &log}))
		for turn := range 90 {
			var err error
			if turn%5 == 0 {
				err = errors.New("no room")
			}
			if b.Report(t.Context(), upkeep.Audit, err); state(b, upkeep.Audit).Problem != "no room" {
				t.Fatalf("at %d s it is shown as %+v", turn, state(b, upkeep.Audit))
			}
			time.Sleep(time.Second)
		}
		time.Sleep(10 * time.Second)
		b.Report(t.Context(), upkeep.Audit, nil)
		ended, end := context.WithCancel(t.Context())
		end()
		b.Report(ended, upkeep.Audit, ended.Err())
		if s := state(b, upkeep.Audit); s.Problem != "" || s.Failures != 18 || strings.Count(log.String(), "[ERROR]") != 2 || !strings.Contains(log.String(), "works again") {
			t.Errorf("it ends as %+v, with the log\n%s", s, &log)
		}
	})
}

type exhausted struct{ net.Listener }

func (exhausted) Accept() (net.Conn, error) { return nil, syscall.EMFILE }

func TestAFailureToAcceptIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := upkeep.New(hclog.NewNullLogger())
		if _, err := b.Listener(exhausted{}).Accept(); !errors.Is(err, syscall.EMFILE) || state(b, upkeep.Accept).Problem != err.Error() {
			t.Errorf("got %v, shown as %+v", err, state(b, upkeep.Accept))
		}
		if time.Sleep(11 * time.Second); state(b, upkeep.Accept).Problem != "" {
			t.Error("it is still shown, though the listener has been idle since")
		}
	})
}
