package content_test

import "flag"

// Property tests repeat from run to run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }
