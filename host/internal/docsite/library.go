package docsite

import (
	"bytes"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/docsite/content"
)

// The folder is polled, which works alike on network and container mounts and
// when a deployment swaps a symbolic link. Polling rests when nobody reads; no
// request is answered from a look at the folder older than maxAge in any case.
const (
	pollEvery = time.Second
	maxAge    = 1900 * time.Millisecond
	restAfter = 10 * time.Minute
)

// library keeps the site in step with the folder and with the host's API.
type library struct {
	host    Host
	options *atomic.Pointer[Options]

	latest   atomic.Pointer[look]
	lastRead atomic.Int64 // in Unix seconds
	reading  sync.Mutex

	woken, stop, stopped chan struct{}
}

// look is the outcome of looking at the content once.
type look struct {
	at      time.Time
	options *Options
	*edition
}

// edition is the content for as long as it does not change.
type edition struct {
	folder  *content.Site // as loaded
	site    *content.Site // with the host's API
	api     []byte
	indexes sync.Map // *content.View to func() *index
}

func openLibrary(host Host, options *atomic.Pointer[Options]) *library {
	l := &library{host: host, options: options, woken: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{})}
	go l.poll()
	return l
}

func (l *library) wake() {
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

func (l *library) close() {
	close(l.stop)
	<-l.stopped
}

func (l *library) poll() {
	defer close(l.stopped)
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.stop:
			return
		case <-l.woken:
			l.lastRead.Store(time.Now().Unix())
		case <-ticker.C:
		}
		if l.options.Load().Enabled && time.Since(time.Unix(l.lastRead.Load(), 0)) < restAfter {
			l.refresh(time.Now())
		}
	}
}

// current returns the content, and waits for it if it has to be looked at first.
func (l *library) current() *edition {
	now := time.Now()
	l.lastRead.Store(now.Unix())
	if last := l.latest.Load(); l.good(last, now.Add(-maxAge)) {
		return last.edition
	}
	return l.refresh(now.Add(-maxAge))
}

func (l *library) good(last *look, since time.Time) bool {
	return last != nil && last.options == l.options.Load() && last.at.After(since)
}

// refresh returns the content as it was at some time after since.
func (l *library) refresh(since time.Time) *edition {
	l.reading.Lock()
	defer l.reading.Unlock()
	last := l.latest.Load()
	if l.good(last, since) {
		return last.edition
	}
	next := &look{at: time.Now(), options: l.options.Load(), edition: &edition{}}
	if last != nil && last.options.Dir == next.options.Dir {
		next.edition = last.edition
	}

	fsys, done := openFolder(next.options.Dir, l.host.Manual)
	defer done()
	folder, api := next.folder, l.host.API()
	if folder == nil || folder.Changed(fsys) {
		folder = content.Load(fsys, folder)
		l.logProblems(next.options.Dir, folder, next.folder)
	}
	if folder != next.folder || !bytes.Equal(api, next.api) {
		next.edition = &edition{folder: folder, site: folder, api: api}
		if api != nil {
			var err error
			if next.site, err = folder.WithPlatform("v1", api); err != nil {
				l.host.Log.Error("this host's own API is left out of the docs", "error", err)
			}
		}
	}
	l.latest.Store(next)
	return next.edition
}

// logProblems tells of each fault once, when it appears.
func (l *library) logProblems(dir string, site, previous *content.Site) {
	const most = 20
	known := map[content.Problem]bool{}
	if previous != nil {
		for _, p := range previous.Problems {
			known[p] = true
		}
	}
	count := 0
	for _, p := range site.Problems {
		if p.Kind == content.Hidden || known[p] {
			continue
		}
		if count++; count <= most {
			l.host.Log.Warn(string(p.Kind), "dir", dir, "file", p.Place(), "problem", p.Message)
		}
	}
	if count > most {
		l.host.Log.Warn("more problems; `caphost docs check` lists them all", "dir", dir, "count", count-most)
	}
}

// openFolder returns dir, or else the manual.
func openFolder(dir string, manual fs.FS) (fsys fs.FS, done func()) {
	if dir == "" {
		return manual, func() {}
	}
	return content.Open(dir)
}
