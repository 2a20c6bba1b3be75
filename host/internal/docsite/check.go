package docsite

import (
	"io/fs"
	"slices"

	"github.com/caphost/caphost/host/internal/docsite/content"
)

// Report is what a folder would serve, and what it would not.
type Report struct {
	Tutorials  int               `json:"tutorials"`
	Platforms  int               `json:"platforms"`
	Operations int               `json:"operations"`
	Problems   []content.Problem `json:"problems"`
	// Hidden lists what is left out on purpose.
	Hidden []content.Problem `json:"hidden"`
}

// Check reads dir as the endpoint would, or the manual if dir is empty, and
// also follows the links between pages.
func Check(dir string, manual fs.FS) Report {
	fsys, done := openFolder(dir, manual)
	defer done()
	site := content.Load(fsys, nil)
	report := Report{Problems: []content.Problem{}, Hidden: []content.Problem{}}
	report.Tutorials, report.Platforms, report.Operations = site.Counts()
	for _, p := range slices.Concat(site.Problems, site.DanglingLinks()) {
		if p.Kind == content.Hidden {
			report.Hidden = append(report.Hidden, p)
		} else {
			report.Problems = append(report.Problems, p)
		}
	}
	if report.Tutorials+report.Platforms+len(report.Problems)+len(report.Hidden) == 0 {
		message := "nothing to serve: there are no Markdown files, and no API descriptions in platforms/"
		report.Problems = append(report.Problems, content.Problem{Kind: content.Unreachable, File: ".", Message: message})
	}
	return report
}
