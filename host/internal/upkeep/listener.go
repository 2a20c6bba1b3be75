package upkeep

import (
	"errors"
	"net"
)

// Listener reports l's failures to accept, which net/http only retries.
func (b *Board) Listener(l net.Listener) net.Listener { return listener{l, b} }

type listener struct {
	net.Listener
	board *Board
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil && !errors.Is(err, net.ErrClosed) {
		l.board.Flash(Accept, err)
	}
	return conn, err
}
