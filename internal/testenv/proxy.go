package testenv

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"
)

const (
	proxyChunkBytes     = 32 << 10
	proxyChunksInFlight = 4096
)

// TCPProxy stands between a client and a server, so that a test can break the network.
type TCPProxy struct {
	// Addr is what the client dials.
	Addr string

	target string
	ended  context.Context

	mu      sync.Mutex
	links   context.Context // done while the proxy is cut
	cut     context.CancelFunc
	resumed chan struct{} // open while the proxy hangs, otherwise nil
	delay   time.Duration
}

// Proxy forwards a loopback port to targetAddr until the test ends.
func Proxy(t testing.TB, targetAddr string) *TCPProxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	// Not t.Context, which ends before the cleanups that may still use the proxy.
	ended, end := context.WithCancel(context.Background())
	p := &TCPProxy{Addr: listener.Addr().String(), target: targetAddr, ended: ended}
	p.links, p.cut = context.WithCancel(ended)
	t.Cleanup(func() {
		listener.Close()
		end()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.link(client)
		}
	}()
	return p
}

// Cut drops every connection, and each new one, until Restore.
func (p *TCPProxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Hang keeps connections open and holds back their bytes until Restore.
func (p *TCPProxy) Hang() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resumed == nil {
		p.resumed = make(chan struct{})
	}
}

// Delay adds roundTrip to every exchange, half in each direction, without capping throughput.
func (p *TCPProxy) Delay(roundTrip time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = roundTrip / 2
}

// Restore undoes Cut, Hang and Delay.
func (p *TCPProxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links.Err() != nil {
		p.links, p.cut = context.WithCancel(p.ended)
	}
	if p.resumed != nil {
		close(p.resumed)
	}
	p.resumed, p.delay = nil, 0
}

func (p *TCPProxy) conditions() (links context.Context, resumed <-chan struct{}, delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.links, p.resumed, p.delay
}

func (p *TCPProxy) link(client net.Conn) {
	defer client.Close()
	links, _, _ := p.conditions()
	ctx, unlink := context.WithCancel(links)
	defer unlink()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { p.forward(ctx, client, server); unlink() }()
	go func() { p.forward(ctx, server, client); unlink() }()
	<-ctx.Done()
}

type delayedChunk struct {
	data []byte
	due  time.Time
}

func (p *TCPProxy) forward(ctx context.Context, from, to net.Conn) {
	chunks := make(chan delayedChunk, proxyChunksInFlight)
	go p.receive(ctx, from, chunks)
	for chunk := range chunks {
		time.Sleep(time.Until(chunk.due))
		if _, resumed, _ := p.conditions(); resumed != nil {
			select {
			case <-resumed:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		if _, err := to.Write(chunk.data); err != nil {
			return
		}
	}
}

func (p *TCPProxy) receive(ctx context.Context, from net.Conn, chunks chan<- delayedChunk) {
	defer close(chunks)
	buffer := make([]byte, proxyChunkBytes)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		_, _, delay := p.conditions()
		select {
		case chunks <- delayedChunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}:
		case <-ctx.Done():
			return
		}
	}
}
