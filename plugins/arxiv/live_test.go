//go:build live

package arxiv

import (
	"testing"

	"github.com/caphost/caphost/plugins/internal/sourcetest"
)

func TestLive(t *testing.T) {
	sourcetest.Live(t, Plugin(), sourcetest.Known{
		ID: "arXiv:1706.03762", Title: "attention is all you need", Authors: sourcetest.Authors,
	})
}
