//go:build live

package openalex

import (
	"testing"

	"github.com/caphost/caphost/plugins/internal/sourcetest"
)

func TestLive(t *testing.T) {
	sourcetest.Live(t, Plugin(), sourcetest.Known{
		ID: "10.1038/nature14539", Title: "deep learning", Authors: sourcetest.Authors,
		OtherIDs: []string{"W2949676527"}, Directions: sourcetest.BothWays,
	})
}
