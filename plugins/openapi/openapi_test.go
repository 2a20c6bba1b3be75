package openapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/caphost/caphost/sdk/sdktest"
)

// The other tests need a host, and are in host/e2e/openapi.
func TestConforms(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/notes/slow" {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, r.Header.Get("X-Key"))
	}))
	defer api.Close()
	sdktest.Check(t, Plugin(),
		sdktest.Settings(map[string]any{"document": "testdata/notes.yaml", "base_url": api.URL, "prefix": "", "headers": map[string]string{"X-Key": "open-sesame"}}),
		sdktest.Example("get_note", map[string]string{"id": "1"}), sdktest.Slow("get_note", map[string]string{"id": "slow"}))
}
