package loadgen

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
)

const clearLine = "\r\x1b[K"

// console shows progress: as one line that is redrawn on a terminal, and as plain lines elsewhere.
type console struct {
	out      io.Writer
	terminal bool
}

func newConsole(out io.Writer) *console {
	file, isFile := out.(*os.File)
	return &console{out, isFile && isatty.IsTerminal(file.Fd())}
}

func (c *console) say(line string) { fmt.Fprintln(c.out, line) }

// follow shows a meter every second, until stop is called.
func (c *console) follow(m *meter, total time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	showing.Go(func() {
		for second, before := 1, int64(0); wait.For(ctx, time.Duration(second)*time.Second-time.Since(m.start)); second++ {
			m.Lock()
			reads := m.leastReads()
			line := fmt.Sprintf("%3ds of %s  %s reads/s%s", second, total.Round(time.Second), human.Count(reads-before), m.result.progress())
			m.Unlock()
			if before = reads; c.terminal {
				fmt.Fprint(c.out, clearLine, line)
			} else {
				c.say(line)
			}
		}
		if c.terminal {
			fmt.Fprint(c.out, clearLine)
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}

func (r *Result) progress() string {
	var line strings.Builder
	for i, arm := range r.arms() {
		if arm != nil {
			fmt.Fprintf(&line, "  %s p99 %s", [...]Mode{CacheOff, CacheOn, DaemonCheck}[i], human.Seconds(arm.Latency.Histogram.Quantile(0.99)))
		}
	}
	if r.On != nil {
		fmt.Fprintf(&line, "  hits %s", human.Share(human.Ratio(r.On.Results[api.ResultHit], r.On.Reads)))
	}
	if r.Lateness.Late > 0 {
		fmt.Fprintf(&line, "  late %s", human.Count(r.Lateness.Late))
	}
	return line.String()
}

// describeCost gives the most that a run can cost, which is when no read hits.
func (a *app) describeCost(schedule *workload.Schedule, episodes int) string {
	// Firestore lists a write at three times the price of a read, and a delete at a third.
	const writePrice, deletePrice = 3, 1.0 / 3
	documents := float64(len(a.ids) * len(a.documents.Initial(a.ids[0], 0)))
	reads, writes := schedule.Reads+float64(2*episodes), schedule.Writes+documents+float64(episodes)
	if a.Mode == Compare {
		reads += schedule.Reads
	}
	cost := human.Dollars((reads + writePrice*writes + deletePrice*documents) * a.ReadPrice / 100_000)
	if a.Source.Emulator != "" {
		cost = "free here, and " + cost + " on Firestore"
	} else if cost += " in the project " + a.Source.Project; a.DaemonURL != "" {
		cost += ", beside the daemon's own reads"
	}
	return strings.TrimSpace(fmt.Sprintf("Run %s takes %s on %s. At most about %s source reads and %s writes: %s.\n%s",
		a.Run, human.Seconds(schedule.Duration.Seconds()), human.Plural(len(a.ids), "test entity"),
		human.Count(int64(reads)), human.Count(int64(writes)), cost, schedule.Note))
}
