package content

import (
	"cmp"
	"path"
	"slices"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// hugoHides says why Hugo would not publish a page or the pages of a group, or returns nil.
func hugoHides(file string, keys *tree.Node) *Problem {
	if !isGroupFile(path.Base(file)) {
		return unrendered(file, keys)
	}
	// Hugo publishes the pages of a group that is itself not rendered, so only its cascade counts.
	for _, passed := range keys.Get("cascade").List() {
		if isSet(passed.Get("draft")) || unrendered(file, passed) != nil {
			return &Problem{Hidden, file, passed.Line, "cascade hides pages beneath it, so all of them are hidden"}
		}
	}
	return nil
}

func unrendered(file string, keys *tree.Node) *Problem {
	if flag := keys.Get("headless"); isSet(flag) {
		return &Problem{Hidden, file, flag.Line, "headless is set"}
	}
	if render := cmp.Or(keys.Get("build"), keys.Get("_build")).Get("render"); render != nil && !slices.Contains([]string{"always", "true"}, render.Text()) {
		return &Problem{Hidden, file, render.Line, "its build options say not to render it"}
	}
	return nil
}
