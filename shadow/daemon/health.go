package daemon

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/shadowd/shadowd/shadow/daemon/internal/metrics"
)

const (
	pingInterval        = time.Second
	dependencyRecording = "recording"
)

var errNotTried = errors.New("not tried yet")

func (d *Daemon) ping(ctx context.Context, p ping) {
	tryCtx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if err := p.try(tryCtx); ctx.Err() == nil {
		d.noteHealth(p.dependency, err)
	}
}

// noteHealth logs only a change.
func (d *Daemon) noteHealth(dependency string, err error) {
	d.mu.Lock()
	before := d.health[dependency]
	d.health[dependency] = err
	d.mu.Unlock()
	wasDown := before != nil && !errors.Is(before, errNotTried)
	switch {
	case errors.Is(err, errNotTried), errors.Is(err, context.Canceled):
	case err != nil && !wasDown:
		d.log.Error("a dependency is down", "dependency", dependency, "error", err)
	case err == nil && wasDown:
		d.log.Info("a dependency is back", "dependency", dependency)
	}
}

// Readiness answers GET /-/ready.
type Readiness struct {
	Ready bool `json:"ready"`
	// Waiting lists what is down. The log says why.
	Waiting []string `json:"waiting"`
}

// Readiness says whether a batch sent now would be judged. The live store and the recording aren't needed for that.
func (d *Daemon) Readiness() Readiness {
	d.mu.Lock()
	defer d.mu.Unlock()
	waiting := []string{}
	for _, dependency := range []string{dependencySource, dependencyShadow, dependencyState, dependencyLease} {
		if d.health[dependency] != nil {
			waiting = append(waiting, dependency)
		}
	}
	if d.stopping {
		waiting = append(waiting, "shutdown")
	}
	return Readiness{len(waiting) == 0, waiting}
}

func (d *Daemon) serveReady(w http.ResponseWriter, _ *http.Request) {
	readiness, status := d.Readiness(), http.StatusOK
	if !readiness.Ready {
		status = http.StatusServiceUnavailable
	}
	writeJSON(w, status, readiness)
}

// snapshot brings the counters up to date for a scrape, without waiting for any store.
func (d *Daemon) snapshot() metrics.Snapshot {
	s := metrics.Snapshot{Config: d.setup().Config}
	for _, p := range d.pipelines() {
		p.collect()
		s.Backlogs = append(s.Backlogs, p.engine.Backlog())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	s.Health = maps.Clone(d.health)
	return s
}
