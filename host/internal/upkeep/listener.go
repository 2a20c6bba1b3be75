package upkeep

import (
	"context"
	"errors"
	"net"
	"time"
)

// Listener reports l's failures to accept, which net/http only retries.
func (b *Board) Listener(l net.Listener) net.Listener { return listener{l, b} }

type listener struct {
	net.Listener
	board *Board
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if !errors.Is(err, net.ErrClosed) {
		l.board.Report(context.Background(), Accept, err)
	}
	if err != nil { // An idle listener has no success to report.
		time.AfterFunc(quiet, func() { l.board.Report(context.Background(), Accept, nil) })
	}
	return conn, err
}
