// Command bare is a provider on the protocol alone, which can misbehave as the
// SDK would not let it. Its result's text is the arguments, byte for byte.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/caphost/caphost/sdk/protocol"
)

const (
	input = `{"type":"object","properties":{"text":{"type":"string"},"id":{"type":"integer"},"ratio":{"type":"number"},"extra":{"type":"object"}}}`
	// output agrees with the fixture's.
	output = `{"type":"object","required":["text","provider","label","children","grade"],"properties":{"text":{"type":"string"},"provider":{"type":"string"},
		"label":{"type":"string"},"children":{"type":"array","items":{"type":"string"}},"grade":{"type":"string","enum":["good"]}}}`
)

type server struct {
	protocol.UnimplementedProviderServer
}

func capability(name string) *protocol.Capability {
	return &protocol.Capability{Name: name, InputSchema: []byte(input), OutputSchema: []byte(output)}
}

func (server) Describe(context.Context, *protocol.DescribeRequest) (*protocol.DescribeResponse, error) {
	return &protocol.DescribeResponse{Name: "bare", Streams: true, Converses: true, Capabilities: []*protocol.Capability{capability("echo"), capability("other")}}, nil
}

func (server) Configure(context.Context, *protocol.ConfigureRequest) (*protocol.ConfigureResponse, error) {
	return &protocol.ConfigureResponse{}, nil
}

func (server) Health(context.Context, *protocol.HealthRequest) (*protocol.HealthResponse, error) {
	return &protocol.HealthResponse{}, nil
}

func (server) Calls(stream protocol.Provider_CallsServer) error {
	for {
		request, err := stream.Recv()
		switch arguments := request.GetArguments(); {
		case err != nil, bytes.Contains(arguments, []byte("close")):
			return err
		case bytes.Contains(arguments, []byte("throw")):
			return errors.New("an exception")
		case bytes.Contains(arguments, []byte("exhausted")):
			return status.Error(codes.ResourceExhausted, "the upstream's quota is used")
		}
		text, _ := json.Marshal(string(request.GetArguments()))
		result := `{"provider":"bare","label":"","children":[],"grade":"good","text":` + string(text) + `}`
		if err := stream.Send(&protocol.CallResponse{Result: []byte(result)}); err != nil {
			return err
		}
	}
}

// Converse always ends without an answer.
func (server) Converse(stream protocol.Provider_ConverseServer) error {
	_, err := stream.Recv()
	return err
}

func main() {
	plugin.Serve(&plugin.ServeConfig{HandshakeConfig: protocol.Handshake, Plugins: protocol.Plugins(server{}), GRPCServer: plugin.DefaultGRPCServer})
}
