package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector leaves about 128 MiB for garbage. By default that room equals the live heap:
// with few entities that collects too often, and with a million it would pass a gigabyte.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for ctx.Err() == nil {
		metrics.Read(live)
		debug.SetGCPercent(collectorPercent(int64(live[0].Value.Uint64()) + 1))
		<-ticker.C
	}
}

func collectorPercent(live int64) int {
	const room, leastPercent, mostPercent = 128 << 20, 30, 300
	return int(min(max(100*room/live, leastPercent), mostPercent))
}
