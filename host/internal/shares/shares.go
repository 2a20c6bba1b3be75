// Package shares is the host's budget: all that tenants could use up, each as a
// pool that they share by the one rule of package budget. Each plugin's memory
// is one more, which its admission.Gate keeps. Connections and the disk cannot
// be waited for, and are shared in packages web and disk.
package shares

import (
	"runtime"

	"github.com/caphost/caphost/sdk/budget"
)

const (
	// Small is the most bytes of a body or a reply that count as part of their
	// connection's own buffers.
	Small = 16 << 10

	// Quick is the most bytes of arguments that are checked without a place in Checks.
	Quick = 2 << 10

	// WriteBytes is what a write counts as, beside its arguments and result.
	WriteBytes = 16 << 10
	// MostWrites is how many of those a commit may have. The ledger makes Writes smaller while several tenants use it.
	MostWrites = 1024
	// PieceReads is what reading a piece of a large result counts as. A tenant
	// then reads one at a time, which leaves processors to the others.
	PieceReads = 2
	// callBytes is the arguments that count as one more call.
	callBytes = 8 << 10
)

// Pools are what one host has. Their holders are tenants.
type Pools struct {
	// Bodies is the bytes of the large requests that are being read or answered.
	Bodies *budget.Pool
	// Calls is places for those in flight; see CallPlaces.
	Calls *budget.Pool
	// Checks is places for checking large arguments, which takes a processor.
	Checks *budget.Pool
	// Results is the bytes of the large ones between their plugin and the ledger.
	Results *budget.Pool
	// Writes is the bytes that wait for the ledger's next commit, or are in it.
	Writes *budget.Pool
	// Replies is the bytes that clients have yet to take.
	Replies *budget.Pool
	// Reads is places for tenants' queries of the store. Each database has more
	// connections than that, so the host's own never wait behind them.
	Reads *budget.Pool

	// Connections is the most that clients may have open.
	Connections int
}

// DefaultMemory is what the pools are sized for, unless the operator says otherwise.
const DefaultMemory = 512 << 20

// New returns the pools of a host that may use so much memory.
func New(memory int64) *Pools {
	return &Pools{
		Connections: int(memory / (32 << 10)),

		Bodies:  budget.New(memory/16, budget.ThreeQuarters),
		Calls:   budget.New(memory/(64<<10), budget.ThreeQuarters),
		Checks:  budget.New(int64(max(runtime.GOMAXPROCS(0), 2)), budget.Half),
		Results: budget.New(memory/16, budget.Half),
		Writes:  budget.New(MostWrites*WriteBytes, budget.ThreeQuarters),
		Replies: budget.New(memory/16, budget.ThreeQuarters),
		Reads:   budget.New(4, budget.ThreeQuarters),
	}
}

// CallPlaces returns how many of Calls one with arguments of that size takes.
func CallPlaces(arguments int) int64 { return int64(1 + arguments/callBytes) }

// State is one pool as an operator sees it.
type State struct {
	Name string `json:"name"`
	budget.State
}

// States returns every pool's.
func (p *Pools) States() []State {
	return []State{
		{"bodies", p.Bodies.State()}, {"calls", p.Calls.State()}, {"checks", p.Checks.State()}, {"results", p.Results.State()},
		{"writes", p.Writes.State()}, {"replies", p.Replies.State()}, {"reads", p.Reads.State()},
	}
}
