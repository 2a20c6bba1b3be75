package store

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/ledger"
)

// The results of one commit are stored end to end in a few bundles, and each
// execution says where its own is. Its row then does not grow when it is
// settled, which would split pages and write each of them several times.

// maxBundle bounds what is read to find a small result.
const maxBundle = 256 << 10

// place is where a result is. The zero value is no result. A large one has its
// own number, made negative, and for an offset that of its attachments.
type place struct{ bundle, offset, size int64 }

// bundle returns the statements that store the writes' results, and each write's place.
func bundle(writes []*ledger.Write) ([]Stmt, map[*ledger.Write]place) {
	var stmts []Stmt
	places := map[*ledger.Write]place{}
	for _, w := range writes {
		if l := w.Record.Large; l.Seq != 0 {
			places[w] = place{-l.Seq, l.Own, l.Size}
		}
	}
	for len(writes) > 0 {
		n, size := 0, 0
		for ; n < len(writes) && (size == 0 || size+len(writes[n].Record.Result) <= maxBundle); n++ {
			size += len(writes[n].Record.Result)
		}
		if size > 0 {
			seq, data := nextSeqs(1), make([]byte, 0, size)
			for _, w := range writes[:n] {
				if result := w.Record.Result; len(result) > 0 {
					places[w] = place{seq, int64(len(data)), int64(len(result))}
					data = append(data, result...)
				}
			}
			stmts = append(stmts, stmt(`INSERT INTO results (seq, data) VALUES (?, ?)`, seq, data))
		}
		writes = writes[n:]
	}
	return stmts, places
}

var lastBundle atomic.Int64

// nextSeqs returns the first of n numbers. They are the time in nanoseconds, which
// retention relies on. Should two hosts ever pick the same, one commit is tried again.
func nextSeqs(n int64) int64 {
	for {
		last := lastBundle.Load()
		if next := max(time.Now().UnixNano(), last+1) + rand.Int64N(1000); lastBundle.CompareAndSwap(last, next+n-1) {
			return next
		}
	}
}
