// Package protocol is the wire protocol between the host and a plugin. Start
// at provider.proto. The protocol is stable; this Go API is not, and provider
// authors do not need it.
package protocol

import (
	"context"
	"math"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

const (
	// Version is the protocol version given in the handshake.
	Version = 1

	// LifelineVar names the variable that holds the number of a descriptor
	// which reaches end of file when the host is gone.
	LifelineVar = "CAPHOST_LIFELINE_FD"

	// MaxArguments and MaxResult bound the JSON of one call, in bytes.
	MaxArguments = 1 << 20
	MaxResult    = 8 << 20
	// LargeResult is the size beyond which a result is stored apart.
	LargeResult = 64 << 10
	// MaxPart bounds a message on Batches, where all calls wait behind it.
	MaxPart = 16 << 10
	// MaxDetail bounds the detail of a rejection.
	MaxDetail = 4 << 10
	// MaxMessage bounds a gRPC message in either direction.
	MaxMessage = MaxResult + 64<<10
	// MaxListing bounds the one message that may be larger, the answer to List.
	MaxListing = 64 << 20

	// Window is the fixed flow-control window of both sides. Fixing it turns
	// off gRPC's bandwidth probes, which cost a round trip for each burst.
	Window = 4 << 20
)

// Handshake tells a plugin that a host started it.
var Handshake = plugin.HandshakeConfig{
	ProtocolVersion:  Version,
	MagicCookieKey:   "CAPHOST_PLUGIN",
	MagicCookieValue: "provider",
}

// Plugins returns the go-plugin set that serves server. The host passes nil.
func Plugins(server ProviderServer) plugin.PluginSet {
	return plugin.PluginSet{"provider": &grpcPlugin{server: server}}
}

type grpcPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	server ProviderServer
}

func (p *grpcPlugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	RegisterProviderServer(s, p.server)
	return nil
}

func (*grpcPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return NewProviderClient(conn), nil
}

// Millis converts d for a field in milliseconds, rounding up so that a short
// time does not become "none".
func Millis(d time.Duration) uint32 {
	return uint32((min(max(d, 0), math.MaxUint32*time.Millisecond) + time.Millisecond - 1) / time.Millisecond)
}

// Duration converts a field in milliseconds.
func Duration(ms uint32) time.Duration { return time.Duration(ms) * time.Millisecond }

// Size returns the least that a success counts towards MaxResult.
func (r *CallResponse) Size() int {
	size := len(r.GetResult())
	for _, a := range r.GetAttachments() {
		size += proto.Size(a)
	}
	return size
}
