// Package testenv starts the real programs that tests run against, on loopback.
// A missing program skips the test, or fails it under CI=true.
package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

const patience = 90 * time.Second

// Missing skips the test for want of what, or fails it under CI=true.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing, and CI=true requires it", what)
	}
	t.Skipf("%s is missing", what)
}

// Program finds name on the PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// Addr is the loopback address of port.
func Addr(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Process is a program that runs until its test ends.
type Process struct {
	Cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs cmd in its own process group, and waits until addr, if given, accepts connections.
func Start(t testing.TB, cmd *exec.Cmd, addr string) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, logPath: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() { p.Stop(syscall.SIGKILL) })
	if addr != "" {
		p.awaitListening(t, addr)
	}
	return p
}

func (p *Process) awaitListening(t testing.TB, addr string) {
	t.Helper()
	Eventually(t, p.Cmd.Path+" to listen", func() bool {
		select {
		case <-p.exited:
			t.Fatalf("%s exited:\n%s", p.Cmd.Path, p.Output())
		default:
		}
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

// Signal sends sig to the process and its children, unless it has exited.
func (p *Process) Signal(sig syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.Cmd.Process.Pid, sig)
	}
}

// Stop sends sig and waits for the exit.
func (p *Process) Stop(sig syscall.Signal) {
	p.Signal(sig)
	<-p.exited
}

// Output is all that the process has printed.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.logPath)
	return string(output)
}

// Eventually polls until done holds. It is for real processes, whose clocks a test can't move.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
