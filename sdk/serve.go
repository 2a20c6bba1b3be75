package sdk

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/caphost/caphost/sdk/budget"
	"github.com/caphost/caphost/sdk/protocol"
)

// Serve runs the plugin for the host that started this process, and does not
// return: the process exits when the host stops it or is gone. Run by hand,
// the process says what it is and how to use it.
func Serve(p Plugin) {
	s, err := p.build()
	if os.Getenv(protocol.Handshake.MagicCookieKey) != protocol.Handshake.MagicCookieValue {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		introduce(s.description)
		os.Exit(2)
	}
	life, stop := context.WithCancel(context.Background())
	s.life, s.broken = life, err
	// After the handshake go-plugin relays these over gRPC, which loses what is
	// printed just before an exit. The host reads the real ones to their end.
	stdout, stderr := os.Stdout, os.Stderr
	s.connected = sync.OnceFunc(func() { os.Stdout, os.Stderr = stdout, stderr })
	go exitWithHost()
	budget.LimitGarbage()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: protocol.Handshake,
		Plugins:         protocol.Plugins(s),
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: os.Stderr}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options,
				grpc.MaxRecvMsgSize(protocol.MaxMessage),
				grpc.StaticStreamWindowSize(protocol.Window),
				grpc.StaticConnWindowSize(protocol.Window),
			)...)
		},
	})
	stop()
	if fn := s.atStop.Load(); fn != nil {
		(*fn)()
	}
	os.Exit(0)
}

func exitWithHost() {
	fd, err := strconv.ParseUint(os.Getenv(protocol.LifelineVar), 10, 64)
	if err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, os.NewFile(uintptr(fd), "lifeline"))
	os.Exit(0)
}

func introduce(d *protocol.DescribeResponse) {
	fmt.Fprintf(os.Stderr, "This is %s, a caphost plugin. A host starts it; it does nothing by itself.\n\nIt provides:\n", d.GetName())
	for _, c := range d.GetCapabilities() {
		fmt.Fprintf(os.Stderr, "  %s: %s\n", c.GetName(), c.GetDescription())
	}
	for _, c := range d.GetActions() {
		fmt.Fprintf(os.Stderr, "  %s, an action: %s\n", c.GetName(), c.GetDescription())
	}
	if d.GetLists() {
		fmt.Fprintln(os.Stderr, "  what it finds once it has its settings")
	}
	fmt.Fprintf(os.Stderr, `
Try it:    caphost plugin call CAPABILITY name=value -- %[1]q
Check it:  caphost plugin check -- %[1]q
Serve it, with this block in plugins.hcl:

  plugin %[2]q {
    command = [%[1]q]
  }
`, os.Args[0], d.GetName())
}
