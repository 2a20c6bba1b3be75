//go:build live

package semanticscholar

import (
	"testing"

	"github.com/caphost/caphost/plugins/internal/sourcetest"
)

func TestLive(t *testing.T) {
	sourcetest.Live(t, Plugin(), sourcetest.Known{
		ID: "arXiv:1706.03762", Title: "attention is all you need",
		OtherIDs: []string{"PMC3040717", "059f780c07b87339c275192f1b82662747c28ccd"}, Directions: sourcetest.BothWays,
	})
}
