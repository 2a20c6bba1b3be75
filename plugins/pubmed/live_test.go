//go:build live

package pubmed

import (
	"testing"

	"github.com/caphost/caphost/plugins/internal/sourcetest"
)

func TestLive(t *testing.T) {
	sourcetest.Live(t, Plugin(), "10.1038/nature14539", "deep learning", "Yoshua Bengio")
}
