// Command odd is a stdio MCP server that misbehaves as each call asks. It uses
// no SDK, which would not let it. Its tools are the lines of the file "tools" in
// the folder that its argument names, and it notes what it gets in $HOME/journal.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Cursor    string
		Arguments json.RawMessage
		Meta      struct{ ProgressToken json.RawMessage } `json:"_meta"`
	}
}

var output sync.Mutex

func send(format string, args ...any) {
	output.Lock()
	defer output.Unlock()
	fmt.Printf(`{"jsonrpc":"2.0",`+format+"}\r\n", args...)
}

func (r request) text(text string) {
	quoted, _ := json.Marshal(text)
	send(`"id":%s,"result":{"content":[{"type":"text","text":%s}]}`, r.ID, quoted)
}

func file(name string) string {
	text, _ := os.ReadFile(filepath.Join(os.Args[1], name))
	return string(text)
}

func note(line string) {
	if f, err := os.OpenFile(filepath.Join(os.Getenv("HOME"), "journal"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = fmt.Fprintln(f, line)
		_ = f.Close()
	}
}

func until(done func() bool) {
	for !done() {
		time.Sleep(10 * time.Millisecond)
	}
}

func main() {
	if os.Args[1] == "child" {
		if os.Args[2] == "stubborn" {
			signal.Ignore(syscall.SIGTERM)
		}
		note("child")
		time.Sleep(5 * time.Minute)
		return
	}
	fmt.Print("Odd server 1.0\n{\"level\":\"info\"}\n\nready> ")
	fmt.Fprintln(os.Stderr, "ERROR: this is no error; my token is", os.Getenv("TOKEN"))
	if file("broken") != "" {
		fmt.Fprintln(os.Stderr, file("broken"))
		os.Exit(3)
	}
	until(func() bool { return file("slow") == "" })
	go func() {
		for known := file("tools"); ; known = file("tools") {
			until(func() bool { return file("tools") != known })
			send(`"method":"notifications/tools/list_changed"`)
		}
	}()
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 4<<20); lines.Scan(); {
		var r request
		_ = json.Unmarshal(lines.Bytes(), &r)
		switch r.Method { // Any other is ignored, as some servers do.
		case "server/discover":
			if file("modern") != "" {
				send(`"id":%s,"result":{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`, r.ID)
			}
		case "initialize":
			if file("modern") != "" {
				send(`"id":%s,"error":{"code":-32601,"message":"this version has no initialize"}`, r.ID)
				continue
			}
			send(`"id":%s,"result":{"protocolVersion":"2025-03-26","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"odd","version":"1"}}`, r.ID)
		case "tools/list":
			r.list()
		case "tools/call":
			note(string(r.Params.Arguments))
			if bytes.Contains(r.Params.Arguments, []byte(`"freeze"`)) {
				time.Sleep(5 * time.Minute)
			}
			go r.call()
		case "notifications/cancelled":
			note("cancelled")
		}
	}
	note("input closed")
}

// list gives one tool a page. The line "again" leads back to the first.
func (r request) list() {
	tools := strings.Split(strings.TrimSpace(file("tools")), "\n")
	i, _ := strconv.Atoi(r.Params.Cursor)
	switch {
	case i >= len(tools):
		send(`"id":%s,"result":{"tools":[]}`, r.ID)
	case tools[i] == "again":
		send(`"id":%s,"result":{"tools":[],"nextCursor":"0"}`, r.ID)
	default:
		send(`"id":%s,"result":{"tools":[%s],"nextCursor":"%d"}`, r.ID, tools[i], i+1)
	}
}

func (r request) call() {
	var a struct{ Do, With string }
	_ = json.Unmarshal(r.Params.Arguments, &a)
	a.With = strings.ReplaceAll(a.With, "TOKEN", os.Getenv("TOKEN"))
	switch a.Do {
	case "reply":
		send(`"id":%s,%s`, r.ID, a.With)
	case "echo":
		send(`"id":%s,"result":{"structuredContent":%s}`, r.ID, r.Params.Arguments)
	case "hang":
	case "die":
		fmt.Fprintln(os.Stderr, "out of luck", a.With)
		os.Exit(7)
	case "huge":
		output.Lock()
		defer output.Unlock()
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"`, r.ID)
		megabytes, _ := strconv.Atoi(a.With)
		for range megabytes {
			fmt.Print(strings.Repeat("x", 1<<20))
		}
		fmt.Println(`"}]}}`)
	case "flood":
		for i := range 10_000 {
			send(`"method":"notifications/message","params":{"level":"info","data":%d}`, i)
			send(`"id":"p%d","method":"ping"`, i)
			fmt.Fprintln(os.Stderr, "noise", i)
		}
		if fmt.Fprintln(os.Stderr, strings.Repeat("y", 30<<20)); a.With == "and answer" {
			r.text("survived")
		}
	case "hold":
		send(`"method":"notifications/progress","params":{"progressToken":%s,"progress":1,"total":2,"message":%q}`, r.Params.Meta.ProgressToken, "using "+os.Getenv("TOKEN"))
		until(func() bool { return file(a.With) != "" })
		r.text("released")
	case "spawn":
		child := exec.Command(os.Args[0], "child", a.With)
		child.Stderr = os.Stderr
		if err := child.Start(); err != nil {
			r.text(err.Error())
			return
		}
		r.text(strconv.Itoa(child.Process.Pid))
	case "read":
		text, err := os.ReadFile(a.With)
		r.text(fmt.Sprint(string(text), err))
	default:
		r.text(strconv.Itoa(os.Getpid()))
	}
}
