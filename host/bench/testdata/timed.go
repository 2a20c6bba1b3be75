// BenchmarkWriter adds this file to the SQLite engine of each host that it builds.

package sqlite

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

var (
	spent, held time.Duration
	times       *os.File
)

// timed adds a transaction's processor time and its whole time to the file that WRITER_TIMES names.
func timed() (done func()) {
	if times == nil {
		times, _ = os.OpenFile(os.Getenv("WRITER_TIMES"), os.O_WRONLY, 0)
	}
	runtime.LockOSThread()
	before, began := threadTime(), time.Now()
	return func() {
		spent, held = spent+threadTime()-before, held+time.Since(began)
		runtime.UnlockOSThread()
		_, _ = times.WriteAt(fmt.Appendf(nil, "%20d %20d", spent, held), 0)
	}
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now)
	return time.Duration(now.Nano())
}
