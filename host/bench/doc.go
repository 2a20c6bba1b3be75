// Package bench measures the built binary from outside, beside its peers
// and a bare echo. It needs Linux, and Node with npm for those peers:
//
//	go test ./host/bench -bench . -timeout 2h
//
// Each benchmark runs once and prints a table. docs/en-US/performance.md says
// what they measure. Start at compare_test.go; load_test.go is the client.
package bench
