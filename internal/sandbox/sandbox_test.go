package sandbox_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc/codes"

	"github.com/shadowd/shadowd/internal/sandbox"
)

func start(t *testing.T, opts sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	return box
}

func startStopped(t *testing.T) (box *sandbox.Sandbox, advance func(time.Duration)) {
	var elapsed atomic.Int64
	box = start(t, sandbox.Options{Now: func() time.Time { return time.Unix(1781460000, elapsed.Load()) }})
	return box, func(d time.Duration) { elapsed.Add(int64(d)) }
}

func TestRedisKeysExpireWithTheClock(t *testing.T) {
	box, advance := startStopped(t)
	client := redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(box.RedisURL, "redis://"), DB: 1})
	defer client.Close()
	advance(time.Hour)
	if err := client.Eval(t.Context(), "return redis.call('SET', KEYS[1], 'v', 'EX', 10)", []string{"k"}).Err(); err != nil {
		t.Fatal(err)
	}
	advance(8 * time.Second)
	if ttl := client.TTL(t.Context(), "k").Val(); ttl != 2*time.Second {
		t.Errorf("the TTL is %v after 8 of 10 seconds", ttl)
	}
	advance(2 * time.Second)
	if client.Exists(t.Context(), "k").Val() != 0 {
		t.Error("the key outlived its TTL")
	}
}

func TestCommitsFollowReadsOnAStoppedClock(t *testing.T) {
	box, _ := startStopped(t)
	commitsFollowReads(connect(t, box.FirestoreAddr))
}

func TestHistoryReachesBackOneHour(t *testing.T) {
	box, advance := startStopped(t)
	e := connect(t, box.FirestoreAddr)
	first := e.set("users/a", object{"n": 1})
	advance(time.Hour + time.Second)
	e.set("users/a", object{"n": 2})
	if got := e.get("users/a", first.Add(time.Second)).GetFound(); got.GetFields()["n"].GetIntegerValue() != 1 {
		t.Errorf("an hour ago: got %v", got)
	}
	_, err := e.batchGet([]string{"users/a"}, first)
	e.wantCode("over an hour ago", err, codes.FailedPrecondition)
}

func TestReadsAreBilledByDistinctDocument(t *testing.T) {
	box := start(t, sandbox.Options{})
	e := connect(t, box.FirestoreAddr)
	e.set("users/a", object{})
	_, err := e.batchGet([]string{"users/a", "users/missing", "users/a"}, current)
	if err != nil || box.Reads() != 2 {
		t.Errorf("%d reads, error %v", box.Reads(), err)
	}
}
