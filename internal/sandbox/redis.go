package sandbox

import (
	"fmt"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// Ageing visits every key, so miniredis's own ClockTTL, which does it for each
// command, is too slow for a large store. Here it takes one part in
// sweepSpacing of the time, and a TTL is as coarse as that spacing.
const sweepSpacing = 20

func startRedis(now func() time.Time) (*miniredis.Miniredis, error) {
	redis, err := miniredis.Run()
	if err != nil {
		return nil, fmt.Errorf("start the embedded Redis: %w", err)
	}
	keys := &keyAger{redis: redis, now: now, swept: now()}
	redis.SetTime(keys.swept)
	redis.Server().SetPreHook(func(*server.Peer, string, ...string) bool {
		keys.catchUp()
		return false
	})
	return redis, nil
}

// keyAger moves miniredis's TTLs, which otherwise stand still, with a clock.
type keyAger struct {
	redis *miniredis.Miniredis
	now   func() time.Time

	mu    sync.Mutex
	swept time.Time
	pause time.Duration
}

func (a *keyAger) catchUp() {
	// A Lua script's commands come through the hook with the store locked: waiting would deadlock.
	if !a.redis.TryLock() {
		return
	}
	a.redis.Unlock()

	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	elapsed := now.Sub(a.swept)
	if elapsed <= a.pause {
		return
	}
	began := time.Now()
	a.redis.SetTime(now)
	a.redis.FastForward(elapsed)
	a.swept, a.pause = now, min(sweepSpacing*time.Since(began), time.Second)
}
