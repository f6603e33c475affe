//go:build !linux

package quiet

import "net"

func wrap(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
