// Package upkeep makes the failure of background work loud. No call waits for
// such work, so no client would report it. Start at Board.Report.
package upkeep

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/call"
)

// Task is one kind of background work.
type Task string

// The tasks.
const (
	Accept      Task = "accept"
	Connections Task = "connections"
	Disk        Task = "disk"
	Revocations Task = "revocations"
	OIDC        Task = "oidc"
	Listings    Task = "listings"
	Retention   Task = "retention"
	Charts      Task = "charts"
	Sweep       Task = "sweep"
	Lease       Task = "lease"
	Follow      Task = "follow"
	Relay       Task = "relay"
	Usage       Task = "usage"
	Audit       Task = "audit"
)

// tasks says what the failure of each task means, in the order in which they are shown.
var tasks = []State{
	{Task: Accept, Effect: "connections cannot be accepted"},
	{Task: Connections, Effect: "connections are at their limit"},
	{Task: Disk, Effect: "the disk is nearly full, so whoever writes most is refused"},
	{Task: Revocations, Effect: "revocations cannot be read, so a revoked key or token may still work"},
	{Task: OIDC, Effect: "the identity provider cannot be reached, so nobody can sign in with it"},
	{Task: Listings, Effect: "changes to providers' tools cannot be recorded, or their acceptance read"},
	{Task: Retention, Effect: "old records cannot be deleted, so the ledger grows"},
	{Task: Charts, Effect: "the sums behind the charts cannot be folded, so they grow"},
	{Task: Sweep, Effect: "executions that were left running cannot be made unknown"},
	{Task: Lease, Effect: "the lease cannot be renewed, so other hosts may take this one for dead"},
	{Task: Follow, Effect: "progress cannot be stored, or other hosts' cancellations and outcomes read"},
	{Task: Relay, Effect: "events cannot be taken from the ledger to NATS"},
	{Task: Usage, Effect: "events cannot be stored, so usage lacks them"},
	{Task: Audit, Effect: "events cannot be stored, so the call log lacks them"},
}

const (
	// quiet is how long a task must go without a failure to count as well again.
	// It outlasts the resending of an event, so one that is always refused
	// stays shown while others are stored.
	quiet = 10 * time.Second
	// remindEvery keeps a lasting failure in the log without flooding it.
	remindEvery = time.Minute
)

// State is a task as an operator sees it.
type State struct {
	Task Task `json:"task"`
	// Effect is what it means when the task fails.
	Effect string `json:"effect"`
	// Problem is its latest error, or empty while it is well.
	Problem string    `json:"problem,omitempty"`
	Since   call.Time `json:"since,omitzero"`
	// Failures counts them since the host started.
	Failures int64 `json:"failures"`
}

// Board knows how each task is doing. It is safe for concurrent use.
type Board struct {
	Pauses Pauses
	log    hclog.Logger

	mu     sync.Mutex
	states map[Task]*state
}

type state struct {
	State
	failed, logged time.Time
}

// New returns a board on which every task is well.
func New(log hclog.Logger) *Board {
	b := &Board{log: log, states: map[Task]*state{}}
	for _, task := range tasks {
		b.states[task.Task] = &state{State: task}
	}
	return b
}

// Report takes the outcome of one turn of a task, which is nil for a success.
// It ignores a turn that was cut short by the end of ctx, the task's life.
func (b *Board) Report(ctx context.Context, task Task, err error) {
	if ctx.Err() != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	s, now := b.states[task], time.Now()
	if err == nil {
		if s.Problem != "" && now.Sub(s.failed) >= quiet {
			s.Problem, s.Since, s.logged = "", call.Time{}, time.Time{}
			b.log.Info("a task works again", "task", task)
		}
		return
	}
	if s.Problem == "" {
		s.Since = call.Time(now)
	}
	s.Problem, s.failed = err.Error(), now
	if s.Failures++; now.Sub(s.logged) >= remindEvery {
		s.logged = now
		b.log.Error(s.Effect, "task", task, "error", err)
	}
}

// Flash reports a failure of a task that has no successes to report.
func (b *Board) Flash(task Task, err error) {
	b.Report(context.Background(), task, err)
	time.AfterFunc(quiet, func() { b.Report(context.Background(), task, nil) })
}

// Every runs a task until ctx ends: at once, and then after each pause that it asks for.
func (b *Board) Every(ctx context.Context, task Task, turn func(context.Context) (pause time.Duration, err error)) {
	for ctx.Err() == nil {
		pause, err := turn(ctx)
		b.Report(ctx, task, err)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// States returns the state of every task.
func (b *Board) States() []State {
	b.mu.Lock()
	defer b.mu.Unlock()
	states := make([]State, len(tasks))
	for i, task := range tasks {
		states[i] = b.states[task.Task].State
	}
	return states
}
