// Command flood sends one request over and over, on many connections, until its
// standard input ends. It prints the count of each outcome so far, as lines of JSON.
//
// It is a program of its own because thousands of its goroutines would
// otherwise stand in one queue with those that time the other tenant's calls.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"regexp"
	"sync"
	"time"
)

var (
	address     = flag.String("address", "", "the host's")
	file        = flag.String("request", "", "a file with the request's bytes")
	connections = flag.Int("connections", 1, "how many are opened at once")
	stalls      = flag.Bool("stalls", false, "read no more than the start of one answer on each")

	outcome = regexp.MustCompile(`error_code\\?":\\?"(\w+)|"status":"(succeeded)`)

	mu       sync.Mutex
	outcomes = map[string]int{}
)

func main() {
	flag.Parse()
	request, err := os.ReadFile(*file)
	if err != nil {
		log.Fatal(err)
	}
	for range *connections {
		go repeat(request)
	}
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			report()
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	report()
	mu.Lock() // No line may be cut short.
}

func report() {
	mu.Lock()
	defer mu.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(outcomes)
}

func repeat(request []byte) {
	for {
		conn, err := net.Dial("tcp", *address)
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		for replies := bufio.NewReader(conn); ask(conn, request, replies); {
			continue
		}
		_ = conn.Close()
	}
}

// ask reports whether the connection can be used again.
func ask(conn net.Conn, request []byte, replies *bufio.Reader) bool {
	_, _ = conn.Write(request) // A refusal may come before the body has been sent.
	response, err := http.ReadResponse(replies, nil)
	if err != nil {
		return false
	}
	var head bytes.Buffer
	_, _ = io.CopyN(&head, response.Body, 512) // One that is cut short before its outcome counts as unreadable.
	name := "unreadable: " + head.String()
	if found := outcome.FindSubmatch(head.Bytes()); found != nil {
		name = string(found[1]) + string(found[2])
	}
	mu.Lock()
	outcomes[name]++
	mu.Unlock()
	if *stalls || response.StatusCode == http.StatusUnauthorized {
		select {}
	}
	_, err = io.Copy(io.Discard, response.Body)
	return response.Body.Close() == nil && err == nil && !response.Close
}
