package testenv

import (
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// RedisCluster starts an empty cluster of three masters and returns their addresses.
// Its URL is "redis+cluster://" and any of them.
func RedisCluster(t testing.TB) []string {
	t.Helper()
	const masters, slots = 3, 16384
	var addrs []string
	var nodes []*redis.Client
	for i := range masters {
		port, busPort := FreePort(t), FreePort(t)
		RedisOn(t, port, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(busPort))
		node := redis.NewClient(&redis.Options{Addr: Addr(port)})
		defer node.Close()
		if err := node.ClusterAddSlotsRange(t.Context(), i*slots/masters, (i+1)*slots/masters-1).Err(); err != nil {
			t.Fatal(err)
		}
		for _, earlier := range nodes {
			if err := earlier.Do(t.Context(), "cluster", "meet", "127.0.0.1", port, busPort).Err(); err != nil {
				t.Fatal(err)
			}
		}
		addrs, nodes = append(addrs, Addr(port)), append(nodes, node)
	}
	for _, node := range nodes {
		Eventually(t, "the cluster to form", func() bool {
			return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return addrs
}
