package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-redsync/redsync/v4"

	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/shadow/gate/state"
)

const (
	leaseTTL      = 5 * time.Second
	leaseInterval = 500 * time.Millisecond
	drainTimeout  = 8 * time.Second
)

// tenure is this daemon's hold on one partition. A single daemon has just one.
type tenure struct {
	lease    *redsync.Mutex
	pipeline *pipeline
	// retiring is set once it is being handed over. Its lease is kept up until that is done.
	retiring bool
}

func (d *Daemon) partitions() int { return max(1, d.setup().State.Partitions) }

// pipelines returns those that this daemon runs, by partition.
func (d *Daemon) pipelines() (running []*pipeline) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.tenures {
		if t != nil {
			running = append(running, t.pipeline)
		}
	}
	return running
}

// keepLeases renews what we hold. If Redis can't be reached, nobody else can take over either, so work goes on.
func (d *Daemon) keepLeases(ctx context.Context) {
	d.renewing.Lock()
	defer d.renewing.Unlock()
	d.mu.Lock()
	held := slices.Clone(d.tenures)
	d.mu.Unlock()
	var renewals sync.WaitGroup
	for _, t := range held {
		if t == nil {
			continue
		}
		renewals.Go(func() {
			_, err := t.lease.ExtendContext(ctx)
			if _, taken := errors.AsType[*redsync.ErrTaken](err); taken {
				d.mu.Lock()
				defer d.mu.Unlock()
				t.pipeline.deposed.Store(true)
			}
		})
	}
	renewals.Wait()
}

// balance takes free partitions up to this daemon's share, and hands back any beyond it.
func (d *Daemon) balance(ctx context.Context) {
	d.changing.Lock()
	defer d.changing.Unlock()
	share, err := d.join(ctx)
	held := 0
	for partition := range d.partitions() {
		d.mu.Lock()
		t := d.tenures[partition]
		leaving := t != nil && !t.retiring && (t.pipeline.deposed.Load() || (err == nil && held >= share))
		if leaving {
			t.retiring = true
			d.retirements.Go(func() { d.retire(partition, t) })
		} else if t != nil && !t.retiring {
			held++
		}
		d.mu.Unlock()
	}
	for partition := 0; partition < d.partitions() && err == nil && held < share; partition++ {
		if d.acquire(ctx, partition) {
			held++
		}
	}
	if err == nil && held == 0 && d.setup().State.Partitions == 0 {
		err = errors.New("another daemon holds the lease in the state Redis; this one takes over when that one stops")
	}
	d.noteHealth(dependencyLease, err)
}

func (d *Daemon) acquire(ctx context.Context, partition int) bool {
	d.mu.Lock()
	held := d.tenures[partition] != nil
	d.mu.Unlock()
	lease := d.leases.NewMutex(fmt.Sprint("shadowd:lease:", partition), redsync.WithExpiry(leaseTTL), redsync.WithTimeoutFactor(0.2), redsync.WithSetNXOnExtend())
	if held || lease.TryLockContext(ctx) != nil {
		return false
	}
	a := &accounts{Daemon: d, partition: partition, owner: state.NewID()}
	if err := a.claim(ctx); err != nil {
		d.log.Error("can't take up the evidence", "partition", partition, "error", err)
		return false // the lease runs out by itself, which paces the next attempt
	}
	t := &tenure{lease: lease, pipeline: startPipeline(a, d.setup(), nil)}
	d.mu.Lock()
	d.tenures[partition] = t
	d.mu.Unlock()
	d.log.Info("took the lease", "partition", partition)
	return true
}

// retire drains a partition, saves its evidence and gives up its lease.
func (d *Daemon) retire(partition int, t *tenure) {
	patience := drainTimeout
	if t.pipeline.deposed.Load() {
		patience = 0
	}
	drainCtx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	t.pipeline.stop(drainCtx)
	ctx, cancel := context.WithTimeout(context.Background(), leaseTTL)
	defer cancel()
	err := t.pipeline.flush(ctx)
	for err != nil && !t.pipeline.deposed.Load() && wait.For(ctx, retryInterval) {
		err = t.pipeline.flush(ctx)
	}
	if err != nil {
		d.log.Error("the latest evidence was not saved", "partition", partition, "error", err)
	}
	d.mu.Lock()
	d.tenures[partition] = nil
	d.mu.Unlock()
	// A renewal that is under way would take the lease again.
	d.renewing.Lock()
	defer d.renewing.Unlock()
	_, _ = t.lease.UnlockContext(ctx) // or else it runs out
	d.log.Info("gave up the lease", "partition", partition)
}
