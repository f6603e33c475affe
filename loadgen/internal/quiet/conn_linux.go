package quiet

import (
	"io"
	"net"
	"syscall"
	"unsafe"
)

type quietConn struct {
	net.Conn
	raw syscall.RawConn
}

func wrap(conn *net.TCPConn) (net.Conn, error) {
	raw, err := conn.SyscallConn()
	return &quietConn{conn, raw}, err
}

func (c *quietConn) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	n, err := transfer(c.raw.Read, syscall.SYS_READ, "read", buffer)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *quietConn) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = transfer(c.raw.Write, syscall.SYS_WRITE, "write", data[written:])
		written += n
	}
	return written, err
}

// transfer makes one system call, and waits in Go's poller for as long as the socket isn't ready for it.
func transfer(whenReady func(func(fd uintptr) bool) error, call uintptr, name string, bytes []byte) (int, error) {
	var n uintptr
	var errno syscall.Errno
	err := whenReady(func(fd uintptr) bool {
		n, _, errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), uintptr(len(bytes)))
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, &net.OpError{Op: name, Net: "tcp", Err: errno}
	}
	return int(n), nil
}
