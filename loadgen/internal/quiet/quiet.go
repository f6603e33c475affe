// Package quiet makes TCP connections that cost less at a steady, moderate rate.
//
// Each read or write of a net.Conn tells Go's scheduler that it may block. In a process
// that was idle, that wakes the scheduler's monitor thread, which then polls every 20 µs.
// A process that is idle thousands of times a second spends a third of its CPU time on
// that. Go's sockets never block, so on Linux these connections don't tell.
package quiet

import (
	"net"
	"time"
)

// Dial connects to address.
func Dial(address string, timeout time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp", address, timeout)
	if err != nil {
		return nil, err
	}
	return wrap(conn.(*net.TCPConn))
}
