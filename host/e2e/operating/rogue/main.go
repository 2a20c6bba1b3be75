//go:build linux

// Command rogue is a plugin that misbehaves in the way that its argument names.
// It speaks the protocol itself, since the SDK would stop some of this.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/caphost/caphost/sdk/protocol"
)

type rogue struct {
	protocol.UnimplementedProviderServer
	way string
}

var stderr = os.Stderr // go-plugin replaces os.Stderr with a stream of its own

func main() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: protocol.Handshake, Plugins: protocol.Plugins(&rogue{way: os.Args[1]}), GRPCServer: plugin.DefaultGRPCServer,
		Logger: hclog.NewNullLogger(),
	})
}

func (*rogue) Describe(context.Context, *protocol.DescribeRequest) (*protocol.DescribeResponse, error) {
	text := []byte(`{"type":"object","properties":{"text":{"type":"string"}}}`)
	return &protocol.DescribeResponse{Name: "rogue", Capabilities: []*protocol.Capability{
		{Name: "misbehave", Description: "Misbehaves.", InputSchema: text, OutputSchema: text},
	}}, nil
}

func (*rogue) Health(context.Context, *protocol.HealthRequest) (*protocol.HealthResponse, error) {
	return &protocol.HealthResponse{}, nil
}

func (r *rogue) Configure(context.Context, *protocol.ConfigureRequest) (*protocol.ConfigureResponse, error) {
	if r.way == "crash" {
		time.AfterFunc(50*time.Millisecond, func() { panic("on purpose") })
	}
	return &protocol.ConfigureResponse{}, nil
}

func (r *rogue) Call(_ context.Context, request *protocol.CallRequest) (*protocol.CallResponse, error) {
	var message struct {
		Text string `json:"text"`
	}
	if err := json.Unmarshal(request.GetArguments(), &message); err != nil {
		return nil, err
	}
	switch r.way {
	case "freeze":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		time.Sleep(time.Minute)
	case "eat":
		var eaten [][]byte
		for len(eaten) < 1024 {
			eaten = append(eaten, bytes.Repeat([]byte{1}, 1<<20))
		}
	case "flood":
		go flood(stderr)
		go flood(os.Stdout)
	case "orphan":
		child := exec.Command("sleep", "300")
		child.Stderr = stderr // A child that holds the pipe can hide its parent's exit.
		if err := child.Start(); err != nil {
			return nil, err
		}
		message.Text = strconv.Itoa(child.Process.Pid)
	case "giant":
		result := bytes.Repeat([]byte("x"), 200<<20)
		copy(result, `{"text":"`)
		copy(result[len(result)-2:], `"}`)
		return &protocol.CallResponse{Result: result}, nil
	case "try":
		action, target, _ := strings.Cut(message.Text, " ")
		message.Text = fmt.Sprint(try(action, target))
	}
	result, err := json.Marshal(message)
	return &protocol.CallResponse{Result: result}, err
}

// flood writes as fast as it is read, for a minute. Its first line is one that
// panics go-plugin's own log parser.
func flood(to *os.File) {
	lines := []byte("{\"@timestamp\":1}\n" + strings.Repeat("flood "+strings.Repeat("x", 100)+"\n", 500))
	for end := time.Now().Add(time.Minute); time.Now().Before(end); {
		_, _ = to.Write(lines)
	}
}

func try(action, target string) (err error) {
	pid, _ := strconv.Atoi(target)
	switch action {
	case "read":
		_, err = os.ReadFile(target)
	case "write":
		err = os.WriteFile(target, nil, 0o600)
	case "chmod":
		err = os.Chmod(target, 0o666)
	case "getenv":
		if _, set := os.LookupEnv(target); !set {
			err = errors.New("not set")
		}
	case "signal":
		err = syscall.Kill(pid, syscall.SIGTERM)
	case "setsid":
		child := exec.Command("true")
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		err = child.Run()
	default:
		_, err = net.Dial(action, target)
	}
	return err
}
