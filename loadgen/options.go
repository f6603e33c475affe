package loadgen

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/shadowd/shadowd/loadgen/trace"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/source"
)

// Mode says how the app reads.
type Mode string

const (
	// CacheOff reads the source, which a daemon judges in shadow mode.
	CacheOff Mode = "off"
	// CacheOn reads through the cache, which a daemon judges in live mode.
	CacheOn Mode = "on"
	// Compare makes every read both ways at the same instant.
	Compare Mode = "compare"
	// DaemonCheck sends each read to a daemon's /v1/check.
	DaemonCheck Mode = "check"
)

func (m Mode) usesCache() bool { return m == CacheOn || m == Compare }

func (m Mode) check() error {
	if m != CacheOff && m != DaemonCheck && !m.usesCache() {
		return fmt.Errorf("the mode is %q; it must be off, on, compare or check", m)
	}
	return nil
}

// Defaults of Options.
const (
	DefaultConcurrency = 256
	DefaultLateAfter   = 500 * time.Millisecond
)

// Options describe a load test. Those after Source may be left out.
type Options struct {
	Workload   workload.Workload
	Mode       Mode
	Namespaces []*projection.Namespace
	Source     source.Target

	// AllowProject must repeat Source.Project for a source that is not an emulator or the sandbox.
	AllowProject string
	// RedisURL is the app's cache, which only CacheOff and DaemonCheck can do without.
	RedisURL string
	// DaemonURL is where the app is mirrored to. Without it nothing is judged.
	DaemonURL, Token string
	// Trace is a file to replay, at Speed times its own pace, in place of the workload's reads and writes.
	Trace string
	Speed float64

	// Run names the test run, by default at random. Revision labels the app's build in findings.
	Run, Revision string
	// TestPrefix, GlobalVersion and Verify must be the daemon's.
	TestPrefix    string
	GlobalVersion int
	Verify        shadow.Verify
	// ReadPrice is dollars for 100,000 source reads.
	ReadPrice float64

	// Concurrency is the most calls in flight to the cache, and again to the source or the daemon.
	Concurrency int
	// LateAfter is how long past its time an operation may begin without failing the run.
	LateAfter time.Duration
	// Progress gets the cost, before anything is written, and then a line a second. A terminal's is redrawn.
	Progress io.Writer
}

var runName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

func (o Options) withDefaults() Options {
	o.Run = cmp.Or(o.Run, "load"+strings.ToLower(rand.Text()[:8]))
	o.TestPrefix, o.GlobalVersion = cmp.Or(o.TestPrefix, api.DefaultTestPrefix), cmp.Or(o.GlobalVersion, 1)
	o.Verify, o.ReadPrice = cmp.Or(o.Verify, shadow.DefaultVerify), cmp.Or(o.ReadPrice, api.DefaultReadPrice)
	o.Concurrency, o.LateAfter = cmp.Or(o.Concurrency, DefaultConcurrency), cmp.Or(o.LateAfter, DefaultLateAfter)
	o.Source.Database, o.Speed = cmp.Or(o.Source.Database, "(default)"), cmp.Or(o.Speed, 1)
	o.DaemonURL = strings.TrimSuffix(o.DaemonURL, "/")
	if o.Progress == nil {
		o.Progress = io.Discard
	}
	return o
}

func (o *Options) check() error {
	const maxConcurrency = 10_000
	w := &o.Workload
	switch {
	case o.Source.Emulator == "" && (o.AllowProject == "" || o.AllowProject != o.Source.Project):
		return fmt.Errorf("the source is the real Firestore of the project %q, where a load test is billed and writes test documents; to go ahead, pass --allow-project %[1]s", o.Source.Project)
	case !runName.MatchString(o.Run):
		return errors.New("a run's name is up to 64 letters, digits, `_`, `.` and `-`")
	case o.Mode == DaemonCheck && !runName.MatchString(o.TestPrefix):
		return errors.New("the check mode needs a test_prefix of letters, digits, `_`, `.` and `-`")
	case o.Mode.usesCache() && o.RedisURL == "":
		return errors.New("the app's cache has no address: set live.url, or run with the cache off")
	case o.Mode == DaemonCheck && o.DaemonURL == "":
		return errors.New("the check mode needs a daemon")
	case o.Concurrency < 1 || o.Concurrency > maxConcurrency:
		return fmt.Errorf("the concurrency must be from 1 to %d", maxConcurrency)
	case o.LateAfter < 0:
		return errors.New("the limit on lateness must not be negative")
	case !o.Mode.usesCache() && (len(w.Outages) > 0 || w.VersionBump > 0):
		return fmt.Errorf("workload %s has an outage or a version bump, which needs the cache on", w.Name)
	}
	for fault, episodes := range w.Faults {
		if episodes > 0 && (o.Mode == DaemonCheck || (o.Mode == CacheOff && fault.NeedsCache())) {
			return fmt.Errorf("%s can't be planted in the mode %s: turn the cache on", fault, o.Mode)
		}
	}
	return o.Mode.check()
}

func (o *Options) schedule() (s *workload.Schedule, err error) {
	if o.Trace != "" {
		s, err = trace.Schedule(o.Trace, o.Speed, o.Workload, o.Namespaces)
	} else {
		s, err = o.Workload.Schedule(o.Namespaces)
	}
	if err != nil {
		return nil, err
	}
	return s, o.Workload.CheckFits(s.Duration)
}
