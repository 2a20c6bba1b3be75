// Package docs is the manual, which the binary carries so that the
// documentation endpoint can serve it.
package docs

import "embed"

// Manual holds a folder of Markdown pages for each locale.
//
//go:embed all:en-US all:zh-CN
var Manual embed.FS
