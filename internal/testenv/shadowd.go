package testenv

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Secret is the SHADOWD_SECRET of the processes that Shadowd prepares.
const Secret = "a secret that only tests use"

// Each test package builds to a place of its own, where the next run finds it up to date.
var buildShadowd = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(cache, "shadowd", filepath.Base(os.Args[0]), "shadowd")
	if output, err := exec.Command("go", "build", "-o", binary, "github.com/shadowd/shadowd/cmd/shadowd").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return binary, nil
})

// Shadowd builds the program, and prepares to run it in an empty directory.
func Shadowd(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := buildShadowd()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "SHADOWD_SECRET="+Secret)
	return cmd
}

// WriteFile returns the path of a new file that holds text.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Daemon is a `shadowd serve` process.
type Daemon struct {
	*Process
	URL string
	t   testing.TB
}

// Serve starts a daemon whose source is the emulator at firestore, and waits until it listens.
func Serve(t testing.TB, port int, firestore string, args ...string) *Daemon {
	t.Helper()
	cmd := Shadowd(t, append([]string{"serve", "--listen", Addr(port)}, args...)...)
	cmd.Env = append(cmd.Env, "FIRESTORE_EMULATOR_HOST="+firestore)
	return &Daemon{Start(t, cmd, Addr(port)), "http://" + Addr(port), t}
}

var daemonClient = &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Call sends a GET, or with a body a POST. The status is zero if there was no answer.
func (d *Daemon) Call(path string, body []byte) (status int, reply []byte) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, _ := http.NewRequest(method, d.URL+path, bytes.NewReader(body))
	response, err := daemonClient.Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(response.Body)
	return response.StatusCode, reply
}

// Get decodes a reply, and reports whether there was a good one.
func (d *Daemon) Get(path string, into any) bool {
	status, reply := d.Call(path, nil)
	return status == http.StatusOK && json.Unmarshal(reply, into) == nil
}

// AwaitReady waits until the daemon can judge.
func (d *Daemon) AwaitReady() *Daemon {
	d.t.Helper()
	Eventually(d.t, "the daemon to be ready", func() bool { return d.Get("/-/ready", new(any)) })
	return d
}

// Metrics scrapes the daemon.
func (d *Daemon) Metrics() string {
	_, text := d.Call("/metrics", nil)
	return string(text)
}

// Metric adds up the series of a scrape that have a name and all the labels given, as in `mode="live"`.
func Metric(scrape, name string, labels ...string) (total float64) {
series:
	for line := range strings.Lines(scrape) {
		rest, named := strings.CutPrefix(line, name)
		if !named || (rest[0] != '{' && rest[0] != ' ') {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(rest, label) {
				continue series
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndexByte(rest, ' '):]), 64)
		total += value
	}
	return total
}
