package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector keeps the room for garbage near a fixed size. By default it equals the
// live heap: with few entities that collects too often, and with a million it doubles the memory.
func paceCollector(ctx context.Context) {
	const room, leastPercent, mostPercent = 128 << 20, 30, 300
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for ctx.Err() == nil {
		metrics.Read(live)
		debug.SetGCPercent(int(min(max(100*room/(live[0].Value.Uint64()+1), leastPercent), mostPercent)))
		<-ticker.C
	}
}
