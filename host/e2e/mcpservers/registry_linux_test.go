package mcpservers_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// registry stands in for npm's, on loopback. It packs what is installed in a node_modules.
type registry struct {
	*httptest.Server
	requests atomic.Int64
}

func startRegistry(t *testing.T, modules string) *registry {
	root := filepath.Dir(modules)
	folders := map[string][]string{} // by package
	for folder := range must.Decode[struct{ Packages map[string]any }](t, must.Read(t, root, "package-lock.json")).Packages {
		if i := strings.LastIndex(folder, "node_modules/"); i >= 0 {
			name := folder[i+len("node_modules/"):]
			folders[name] = append(folders[name], folder)
		}
	}
	r := new(registry)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		name := request.URL.Path[1:]
		if folder, packed := strings.CutSuffix(name, "/packed.tgz"); packed {
			if err := pack(w, filepath.Join(root, folder)); err != nil {
				t.Log(err) // npm may stop reading.
			}
			return
		}
		versions, tags := map[string]any{}, map[string]string{}
		for _, folder := range folders[name] {
			var manifest map[string]any
			if text, err := os.ReadFile(filepath.Join(root, folder, "package.json")); err == nil && json.Unmarshal(text, &manifest) == nil {
				manifest["dist"] = map[string]string{"tarball": r.URL + "/" + folder + "/packed.tgz"}
				tags["latest"] = manifest["version"].(string)
				versions[tags["latest"]] = manifest
			}
		}
		if len(versions) == 0 {
			w.WriteHeader(http.StatusNotFound)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"name": name, "dist-tags": tags, "versions": versions})
	}))
	t.Cleanup(r.Close)
	return r
}

// pack makes no file executable, like a package that was published from Windows.
func pack(w http.ResponseWriter, folder string) error {
	zipped := must.Get(gzip.NewWriterLevel(w, gzip.NoCompression))
	archive := tar.NewWriter(zipped)
	defer func() { _, _ = archive.Close(), zipped.Close() }()
	files := os.DirFS(folder)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "node_modules":
			return fs.SkipDir
		case entry.IsDir(), strings.HasSuffix(name, ".map"), strings.HasSuffix(name, "ts"): // Fewer files are quicker.
			return nil
		}
		data, err := fs.ReadFile(files, name)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(data))})
		}
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	})
}
