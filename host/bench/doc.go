// Package bench measures the built binary from outside, beside its fastest
// peer and a bare echo. It needs Linux, and npm to fetch that peer:
//
//	go test ./host/bench -bench . -timeout 1h
//
// Each benchmark runs once and prints a table. docs/en-US/performance.md says
// what they measure. Start at compare_test.go; load_test.go is the client.
package bench
