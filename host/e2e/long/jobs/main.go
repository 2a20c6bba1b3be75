// Command jobs is a provider for tests of long calls. Its held jobs end when
// the test says so, and its other tools are those that MCP's conformance
// scenarios for tasks call by name.
package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/caphost/caphost/sdk"
)

type job struct {
	Name string `json:"name,omitempty" doc:"Returned as it is. A held job waits for the file release-NAME in the state folder."`
	Do   string `json:"do,omitempty" doc:"reject or fail, once it is released."`
}

type report struct {
	Name string `json:"name" doc:"The job's name."`
}

type computation struct {
	Seconds int    `json:"seconds,omitempty" doc:"How long it takes."`
	Label   string `json:"label,omitempty" doc:"Returned as the name."`
}

type deletion struct {
	Filename string `json:"filename" doc:"Returned as the name."`
}

type jobs struct{ stateDir string }

func main() {
	j, long := new(jobs), sdk.Policy{Timeout: 10 * time.Minute}
	sdk.Serve(sdk.New("jobs",
		sdk.Settings(func(_ context.Context, setup sdk.Setup, _ struct{}) (sdk.Limits, error) {
			j.stateDir = setup.StateDir
			return sdk.Limits{}, nil
		}),
		sdk.Capability("held_query", "Runs until it is released.", j.hold).With(long),
		sdk.Action("held_action", "Runs until it is released.", j.hold).With(long),
		sdk.Capability("parent_query", "Waits for a child that does not end.", parentOf("shop_report")).With(long),
		sdk.Action("parent_action", "Waits for a child that does not end.", parentOf("shop_restock")).With(long),
		sdk.Capability("get_execution", "Has the name of the host's own tool.", greet),

		sdk.Capability("greet", "Answers at once.", greet),
		sdk.Capability("slow_compute", "Takes as long as it is told to.", compute).With(long),
		sdk.Capability("failing_job", "Fails after a second.", failLater).With(long),
		sdk.Capability("protocol_error_job", "Panics after a second.", panicLater).With(long),
		sdk.Capability("confirm_delete", "Answers at once, since a provider cannot ask for input.", confirm),
	))
}

func (j *jobs) hold(ctx context.Context, q job) (report, error) {
	sdk.Progress(ctx, 1, 2, "half way")
	for {
		if _, err := os.Stat(filepath.Join(j.stateDir, "release-"+q.Name)); err == nil {
			break
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return report{}, err
		}
	}
	switch q.Do {
	case "reject":
		return report{}, sdk.Rejected([]string{"no"}, "there is no such job")
	case "fail":
		return report{}, errors.New("private words")
	}
	return report{q.Name}, nil
}

func parentOf(child string) func(context.Context, job) (report, error) {
	return func(ctx context.Context, _ job) (report, error) {
		return sdk.CallSibling[report](ctx, child, "", map[string]int64{"millis": time.Hour.Milliseconds()})
	}
}

func greet(_ context.Context, q job) (report, error) { return report{q.Name}, nil }

func compute(ctx context.Context, c computation) (report, error) {
	return report{c.Label}, pause(ctx, time.Duration(c.Seconds)*time.Second)
}

func failLater(ctx context.Context, _ struct{}) (report, error) {
	return report{}, errors.Join(pause(ctx, time.Second), errors.New("on request"))
}

func panicLater(ctx context.Context, _ struct{}) (report, error) {
	_ = pause(ctx, time.Second)
	panic("on request")
}

func confirm(_ context.Context, d deletion) (report, error) { return report{d.Filename}, nil }

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
