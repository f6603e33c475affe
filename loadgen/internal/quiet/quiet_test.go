package quiet_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/shadowd/shadowd/loadgen/internal/quiet"
)

func connect(t *testing.T) (ours, peer net.Conn) {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	if ours, err = quiet.Dial(tcp.Addr().String(), time.Minute); err == nil {
		peer, err = tcp.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = ours.Close(), peer.Close() })
	return ours, peer
}

func TestMoreThanTheSocketHoldsGoesBothWaysAndThenEnds(t *testing.T) {
	ours, peer := connect(t)
	sent := make([]byte, 24<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		defer peer.Close()
		_, _ = io.CopyN(peer, peer, int64(len(sent)))
	}()
	written := make(chan error)
	go func() {
		_, err := ours.Write(sent)
		written <- err
	}()
	if got, err := io.ReadAll(ours); errors.Join(err, <-written) != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestErrorsAreThoseOfAnyConnection(t *testing.T) {
	ours, peer := connect(t)
	if n, err := ours.Read(nil); n != 0 || err != nil {
		t.Errorf("an empty read gave %d, %v", n, err)
	}
	_ = ours.SetReadDeadline(time.Unix(1, 0))
	_, err := ours.Read(make([]byte, 1))
	if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past the deadline: %v", err)
	}
	peer.Close()
	for err = nil; err == nil; {
		_, err = ours.Write([]byte{1})
	}
	if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "write" {
		t.Errorf("to a peer that has gone: %v", err)
	}
	ours.Close()
	if _, err := ours.Write([]byte{1}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("once closed: %v", err)
	}
}
