package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/gate/state"
)

const (
	leaseTTL      = 5 * time.Second
	leaseInterval = 500 * time.Millisecond
	membersKey    = "shadowd:members"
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

var errOtherLayout = errors.New("an older daemon on this state Redis has another state.partitions or SHADOWD_SECRET; this one waits until that one stops")

// join announces this daemon, and returns its share of the partitions. The leases
// alone keep ownership safe: the list of members only spreads the work.
func (d *Daemon) join(ctx context.Context) (share int, err error) {
	now := time.Now()
	var members *redis.StringSliceCmd
	if _, err := d.State.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.ZAdd(ctx, membersKey, redis.Z{Score: float64(now.Add(leaseTTL).UnixMilli()), Member: d.member})
		pipe.ZRemRangeByScore(ctx, membersKey, "-inf", strconv.FormatInt(now.UnixMilli(), 10))
		members = pipe.ZRange(ctx, membersKey, 0, -1)
		return nil
	}); err != nil {
		return 0, fmt.Errorf("reach the state Redis: %w", err)
	}
	layout := d.member[strings.IndexByte(d.member, ' '):]
	bySeniority := slices.Sorted(slices.Values(append(members.Val(), d.member)))
	if d.setup().State.Partitions > 0 && !strings.HasSuffix(bySeniority[0], layout) {
		return 0, errOtherLayout
	}
	if !d.joined.Load() {
		if oldest, err := d.streams.Oldest(ctx, d.setup().State.Partitions, config.MaxPartitions); err != nil || !oldest.IsZero() {
			return 0, errors.Join(err, errors.New("batches may be left in partitions beyond state.partitions; run with the earlier number, and no senders, until they are judged"))
		}
		d.joined.Store(true)
	}
	alike := slices.DeleteFunc(slices.Compact(bySeniority), func(member string) bool { return !strings.HasSuffix(member, layout) })
	if d.setup().State.Partitions == 0 {
		return 1, nil
	}
	return (d.partitions() + len(alike) - 1 - slices.Index(alike, d.member)) / len(alike), nil
}

// memberName sorts by age, and ends with what replicas must have in common.
func (d *Daemon) memberName() string {
	return fmt.Sprintf("%d-%s %d %s", time.Now().UnixMilli(), state.NewID(), d.setup().State.Partitions, d.opts.Key.Digest("member"))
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
	for err != nil && !t.pipeline.deposed.Load() && pause(ctx, retryInterval) {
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
