package content

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 32 << 20

// files is what a load looked at, and what it made of each file.
type files struct {
	stamps    map[string]stamp
	pages     map[string]*page
	platforms map[string]*description
}

func newFiles() *files {
	return &files{map[string]stamp{}, map[string]*page{}, map[string]*description{}}
}

// stamp is the state of a file or folder just before it was read.
type stamp struct {
	info fs.FileInfo // nil if there was none
	// doubtful marks one that must be read again whatever it looks like: the
	// read failed, or it was so new that another write could leave the same
	// time on it. The coarsest file systems count in twos of seconds.
	doubtful bool
}

func newStamp(info fs.FileInfo) stamp {
	return stamp{info, info != nil && time.Since(info.ModTime()).Abs() < 2*time.Second}
}

func (s stamp) current(fsys fs.FS, name string) bool {
	now, err := fs.Stat(fsys, name)
	if err != nil || s.info == nil {
		return err != nil && s.info == nil
	}
	return !s.doubtful && now.Size() == s.info.Size() && now.Mode() == s.info.Mode() &&
		now.ModTime().Equal(s.info.ModTime()) && (now.Sys() == nil || os.SameFile(now, s.info))
}

// Changed reports whether loading fsys again might give another site.
func (s *Site) Changed(fsys fs.FS) bool {
	for name, stamp := range s.files.stamps {
		if !stamp.current(fsys, name) {
			return true
		}
	}
	return false
}

// unchanged reports whether the files are as the last load found them.
func (l *loader) unchanged(names ...string) bool {
	for _, name := range names {
		old, ok := l.old.stamps[name]
		if !ok || !old.current(l.fsys, name) {
			return false
		}
		l.keep(name, old)
	}
	return true
}

// keep records a stamp. The first stands: a file that changes between two
// reads of one load must look changed afterwards.
func (l *loader) keep(name string, s stamp) {
	if _, ok := l.files.stamps[name]; !ok {
		l.files.stamps[name] = s
	}
}

func (l *loader) stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(l.fsys, name)
	if err != nil {
		l.keep(name, stamp{})
		return nil, cause(err)
	}
	l.keep(name, newStamp(info))
	return info, nil
}

// failed notes that name is there but could not be read, which may pass.
func (l *loader) failed(name string, err error) error {
	l.files.stamps[name] = stamp{l.files.stamps[name].info, true}
	return cause(err)
}

// cause drops the operation and path from an error, as a problem names its file.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns a file as UTF-8 with \n, and its size on disk.
func (l *loader) readText(name string) (text string, size int, err error) {
	info, err := l.stat(name)
	switch {
	case err != nil:
		return "", 0, err
	case !info.Mode().IsRegular():
		return "", 0, errors.New("not a regular file")
	case info.Size() > maxFile:
		return "", 0, fmt.Errorf("larger than %d MiB; split it", maxFile>>20)
	}
	raw, err := fs.ReadFile(l.fsys, name)
	if err != nil {
		return "", 0, l.failed(name, err)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || !utf8.Valid(decoded) || bytes.IndexByte(decoded, 0) >= 0 {
		return "", 0, errors.New("not UTF-8 text; save it as UTF-8")
	}
	if bytes.IndexByte(decoded, '\r') < 0 {
		return string(decoded), len(raw), nil
	}
	return newlines.Replace(string(decoded)), len(raw), nil
}
