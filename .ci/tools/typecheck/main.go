// Command typecheck checks the working directory's packages, and all that they
// import, for the system in GOOS and GOARCH. Compiling them takes ten times as long.
package main

import (
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

func main() {
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax}, "./...")
	if err != nil {
		log.Fatal(err)
	}
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		os.Exit(1)
	}
}
