package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shadowd/shadowd/shadow/daemon/config"
)

// Reload swaps in the configuration that load returns. If that fails, nothing changes.
// A new projection or `verify` setting drains the pipelines and starts them afresh.
func (d *Daemon) Reload(load func() (*config.Config, error)) error {
	c, err := load()
	if err == nil && !d.setup().ConnectsLike(c) {
		err = errors.New("a change of source, store or partitions needs a restart")
	}
	if err == nil && d.opts.Recording != nil && !d.setup().JudgesLike(c) {
		err = errors.New("while recording, a change of namespaces or settings needs a restart")
	}
	d.metrics.NoteReload(err == nil)
	if err != nil {
		d.log.Error("the configuration was not reloaded", "error", err)
		return err
	}
	d.changing.Lock()
	defer d.changing.Unlock()
	if next := newSetup(c); d.setup().JudgesLike(c) {
		d.current.Store(next)
	} else {
		d.restartPipelines(next)
	}
	d.log.Info("reloaded the configuration")
	return nil
}

func (d *Daemon) restartPipelines(next *setup) {
	d.swapping.Lock()
	defer d.swapping.Unlock()
	d.current.Store(next)
	// Senders give up on a request after five seconds.
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	var restarts sync.WaitGroup
	d.mu.Lock()
	for _, t := range d.tenures {
		if t == nil || t.retiring {
			continue
		}
		old := t.pipeline
		restarts.Go(func() {
			old.stop(ctx)
			var heirOf *pipeline
			if next.State.Partitions == 0 { // a stream delivers again what the old engine took but didn't finish
				heirOf = old
			}
			replacement := startPipeline(old.accounts, next, heirOf)
			d.mu.Lock()
			defer d.mu.Unlock()
			t.pipeline = replacement
		})
	}
	d.mu.Unlock()
	restarts.Wait()
}
