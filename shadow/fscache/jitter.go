package fscache

import "time"

// JitterTTL spreads a TTL evenly over whole seconds, as the app's cache does: by
// ±10%, at least ±1 s, and never under 1 s. A random of 0 gives the shortest.
func JitterTTL(ttl time.Duration, random uint64) time.Duration {
	seconds := int64(ttl / time.Second)
	spread := max(1, seconds/10)
	return time.Duration(max(1, seconds-spread+int64(random%uint64(2*spread+1)))) * time.Second
}
