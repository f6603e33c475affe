// Package wait lets time pass, unless a context ends first.
package wait

import (
	"context"
	"time"
)

// For reports false if ctx has ended by the time it returns.
func For(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}

// Every calls step at once, and again after each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, step func()) {
	for ok := ctx.Err() == nil; ok; ok = For(ctx, interval) {
		step()
	}
}
