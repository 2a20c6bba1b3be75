package sandbox

import (
	"os"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness/must"
)

func TestACommandGetsWhatItNames(t *testing.T) {
	everyUser(t, func(w *world) {
		for _, name := range []string{
			"package.json", ".env", "node_modules/dependency/index.js", "src/main.js", "src/other.js",
			"server/package.json", "server/dist/index.js", "server/assets/logo.png", "docs/a.txt", "notes/b.txt", "settings/one.json", "settings/two.json",
		} {
			w.file(name, "")
		}
		w.policy.Commands = [][]string{{"sh", "server/dist/index.js", "src/main.js", "docs", "--notes=notes", "settings/one.json", ".", "/", "data/state/other"}}
		w.allows("read server/assets/logo.png", "read node_modules/dependency/index.js", "read package.json", "read src/other.js", "list docs", "read notes/b.txt", "read settings/one.json")
		w.forbids("read .env", "read unnamed.txt", "read plugins.hcl", "read settings/two.json", "read data/state/other/cache", "write docs/a.txt", "write server/new")

		w.policy.Commands = [][]string{{w.file("tools/npx", "")}}
		w.allows("read node_modules/dependency/index.js")
		w.forbids("read .env", "read src/main.js")
	})
}

func TestNoGrantCoversAnotherTenantsFolder(t *testing.T) {
	everyUser(t, func(w *world) {
		for _, name := range []string{"srv/readme", "srv/files/mine/a", "srv/files/theirs/db"} {
			w.file(name, "")
		}
		// An earlier run could have made this link.
		must.Succeed(w, os.Symlink("../theirs/db", w.path("srv/files/mine/db")))
		w.policy.Write, w.policy.Divided = []string{w.path("srv/files/mine")}, []string{w.path("srv/files")}
		w.policy.Commands = [][]string{{"sh", "srv", "srv/files", "srv/files/mine/db"}}
		w.allows("read srv/readme", "write srv/files/mine/a")
		w.forbids("list srv/files", "read srv/files/theirs/db", "read srv/files/mine/db")
	})
}

func TestACommandsChangesOfModeAreSkipped(t *testing.T) {
	everyUser(t, func(w *world) {
		lock := w.path("data/state/mine/cache")
		must.Succeed(w, os.Chtimes(lock, time.Unix(1, 0), time.Unix(1, 0)))
		w.policy.Commands = [][]string{{"sh"}}
		w.allows("chmod data/ledger.db", "chown data/ledger.db", "chtimes data/state/mine/cache")
		if mode, touched := must.Get(os.Stat(w.path("data/ledger.db"))).Mode(), must.Get(os.Stat(lock)).ModTime(); mode != 0o700 || touched.Unix() == 1 {
			w.Errorf("the ledger has the mode %v, and the lock the time %v", mode, touched)
		}
	})
}
