//go:build live

package europepmc

import (
	"testing"

	"github.com/caphost/caphost/plugins/internal/sourcetest"
)

func TestLive(t *testing.T) {
	sourcetest.Live(t, Plugin(), sourcetest.Known{
		ID: "10.1038/nature14539", Title: "deep learning", Authors: sourcetest.Authors,
		OtherIDs: []string{"PMC3040717", "PMID:28815688"}, Directions: sourcetest.BothWays,
	})
}
