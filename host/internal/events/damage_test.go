package events_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// A power cut can leave any file of the embedded server zeroed or empty.
func TestDamagedFilesAreRebuiltUnasked(t *testing.T) {
	t.Parallel()
	used := func(t *testing.T) *site {
		s := newSite(t)
		_, stop := s.run(s.Options)
		s.call(10)
		s.eachCountsOnce()
		stop()
		_, stop = s.run(s.relayOnly())
		s.call(10)
		s.awaitSent()
		stop()
		return s
	}
	var files []string
	must.Succeed(t, fs.WalkDir(os.DirFS(used(t).Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Base(filepath.Dir(name)) != "caphost-audit" { // The consumers are alike.
			files = append(files, name)
		}
		return err
	}))
	if len(files) < 6 {
		t.Fatalf("the server has only %v", files)
	}
	var all sync.WaitGroup // They mostly wait, so they all run at once.
	for _, name := range files {
		for how, keep := range map[string]int{"zeroed": 1, "emptied": 0} {
			all.Go(func() {
				t.Run(name+" "+how, func(t *testing.T) {
					s := used(t)
					path := filepath.Join(s.Dir, name)
					must.Succeed(t, os.WriteFile(path, make([]byte, keep*len(must.Get(os.ReadFile(path)))), 0o600))
					s.run(s.Options)
					s.call(5)
					s.eachCountsOnce()
				})
			})
		}
	}
	all.Wait()
}

func TestAStreamCanBeMadeMuchSmaller(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, stop := s.run(s.Options)
	s.call(10)
	s.eachCountsOnce()
	stop()
	s.MaxBytes /= 16
	bus, _ := s.run(s.Options)
	s.call(1)
	s.eachCountsOnce()
	if state := must.Get(inProcess{bus}.connect(t).Stream(t.Context(), streamName)).CachedInfo().State; state.Msgs != 22 {
		t.Errorf("the stream has %+v", state)
	}
}
