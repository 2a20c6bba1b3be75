// Command caphost is the capability host, its bundled plugins, and the
// commands for operators and authors. Run "caphost help".
package main

import (
	"os"
	_ "time/tzdata" // for usage.timezone, on machines that have none

	"github.com/caphost/caphost/host/internal/cli"
	"github.com/caphost/caphost/host/internal/sandbox"
	allsources "github.com/caphost/caphost/plugins/all-sources"
	"github.com/caphost/caphost/plugins/arxiv"
	"github.com/caphost/caphost/plugins/crossref"
	europepmc "github.com/caphost/caphost/plugins/europe-pmc"
	holidaycn "github.com/caphost/caphost/plugins/holiday-cn"
	holidayworld "github.com/caphost/caphost/plugins/holiday-world"
	"github.com/caphost/caphost/plugins/mcp"
	"github.com/caphost/caphost/plugins/openalex"
	"github.com/caphost/caphost/plugins/openapi"
	"github.com/caphost/caphost/plugins/pubmed"
	semanticscholar "github.com/caphost/caphost/plugins/semantic-scholar"
)

func main() {
	sandbox.Launch()
	os.Exit(cli.Main(
		openapi.Plugin(),
		mcp.Plugin(),
		holidaycn.Plugin(), holidayworld.Plugin(),
		allsources.Plugin(), crossref.Plugin(), openalex.Plugin(), arxiv.Plugin(),
		semanticscholar.Plugin(), pubmed.Plugin(), europepmc.Plugin(),
	))
}
