package bench

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
)

func (l *lab) withRedis(use func(redis.Pipeliner)) {
	client := redis.NewClient(&redis.Options{Addr: l.redis, ReadTimeout: time.Minute})
	defer client.Close()
	if _, err := client.Pipelined(l.Context(), func(pipe redis.Pipeliner) error { use(pipe); return nil }); err != nil {
		l.Fatal(err)
	}
}

func (l *lab) flushRedis() { l.withRedis(func(pipe redis.Pipeliner) { pipe.FlushAll(l.Context()) }) }

func (l *lab) fillLiveCache(users int) {
	l.withRedis(func(pipe redis.Pipeliner) {
		for user := range users {
			envelope := fscache.Envelope{Version: 1, CreatedAt: time.Now(), FreshUntil: time.Now().Add(time.Hour), Payload: tiny.served(user)}
			pipe.Set(l.Context(), fscache.Key(1, "ns", 1, userID(user)), envelope.Encode(), time.Hour)
		}
	})
}

// BenchmarkAudit counts the whole of `shadowd audit`, with its start-up and its first scan for the cost.
func BenchmarkAudit(b *testing.B) {
	l := newLab(b)
	for _, keys := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			l.TB = b
			l.seed(tiny, keys)
			l.fillLiveCache(keys)
			figures := samples{}
			for range *rounds {
				cmd := testenv.Shadowd(b, "audit", "--json", "--rate", "1e9", "--config", testenv.WriteFile(b, "shadowd.yaml", tiny.config(l.redis, "")))
				cmd.Env = append(cmd.Env, "FIRESTORE_EMULATOR_HOST="+l.firestore)
				var survey shadow.Survey
				output, peak := runWatched(b, cmd)
				if json.Unmarshal(output, &survey) != nil || survey.Verdicts[api.Match] != int64(keys) {
					b.Fatalf("%.500s", output)
				}
				rate, floor := float64(keys)/cpuOf(cmd), l.floor(l.firestore, tiny, keys)
				figures.add("audit/cpu-s", rate)
				figures.add("x-floor", rate/floor)
				figures.add("peak-MiB", peak)
			}
			figures.report(b)
		})
	}
}
