package bench

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// peakMiB is the most memory that a running process has held. The figure in its
// rusage won't do, as on Linux that begins at the size of the parent.
func peakMiB(pid int) (mib float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &mib)
	return mib / 1024
}

func runWatched(b *testing.B, cmd *exec.Cmd) (output []byte, peak float64) {
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case err := <-exited:
			if err != nil {
				b.Fatalf("%s: %v\n%.2000s", cmd, err, &stdout)
			}
			return stdout.Bytes(), peak
		case <-time.After(20 * time.Millisecond):
			peak = max(peak, peakMiB(cmd.Process.Pid))
		}
	}
}

func cpuOf(ended *exec.Cmd) float64 {
	return (ended.ProcessState.UserTime() + ended.ProcessState.SystemTime()).Seconds()
}

// ownCPU is the time that this process spends in work.
func ownCPU(work func()) float64 {
	spent := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	before := spent()
	work()
	return spent() - before
}

// samples has each round's value of some figures.
type samples map[string][]float64

func (s samples) add(unit string, value float64) { s[unit] = append(s[unit], value) }

// report gives each median, and the spread of each ratio as its range over its median.
func (s samples) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for _, unit := range slices.Sorted(maps.Keys(s)) {
		values := slices.Sorted(slices.Values(s[unit]))
		median := values[len(values)/2]
		if b.ReportMetric(median, unit); strings.HasPrefix(unit, "x-") {
			b.ReportMetric(100*(values[len(values)-1]-values[0])/median, unit+"-spread%")
		}
	}
}
