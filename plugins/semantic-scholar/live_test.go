//go:build live

package semanticscholar

import (
	"testing"

	"github.com/caphost/caphost/plugins/internal/sourcetest"
)

func TestLive(t *testing.T) {
	sourcetest.Live(t, Plugin(), "arXiv:1706.03762", "attention is all you need", "")
}
