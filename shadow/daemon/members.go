package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/gate/state"
)

const membersKey = "shadowd:members"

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
