// Package loadgen load-tests a cache with known truth. It acts as a fleet of app
// instances that read and write through the cache and the source, mirrors them
// to a daemon, plants the cache's faults, and says whether the daemon found them.
package loadgen
