// Package neighbours has one tenant, or one plugin, take all that it can, and
// checks that another tenant is served as before. The tests and the benchmark
// replay the same loads, which are in loads_test.go.
package neighbours
