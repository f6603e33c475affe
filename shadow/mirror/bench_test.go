package mirror_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/mirror"
)

// BenchmarkReadBesideCachedRead alternates rounds of cached reads from a real Redis and of mirrored ones.
func BenchmarkReadBesideCachedRead(b *testing.B) {
	const (
		round    = 1000
		id       = "Zx9QpL2mN8vB4cX7kJ1hG5fD3sA6"
		payload  = `{"single_language_mode": false, "vocabulary": ["omi", "shadowd"], "language": "en", "uses_custom_stt": false, "custom_stt_since": null}`
		envelope = `{"v": 1, "kind": "value", "created_at": 1781460000.123, "fresh_until": 1781460120.123, "payload": ` + payload + `}`
	)
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	cache := redis.NewClient(&redis.Options{Addr: testenv.Redis(b)})
	defer cache.Close()
	check(cache.Set(b.Context(), id, envelope, 0).Err())
	daemon := acceptingDaemon()
	defer daemon.Close()
	client, err := mirror.New(mirror.Options{URL: daemon.URL})
	check(err)
	read := mirror.Read{Namespace: "user_transcription_prefs", ID: id, At: time.Now(), Took: time.Millisecond, Result: api.ResultHit, Value: []byte(payload)}

	var cached, mirrored time.Duration
	for b.Loop() {
		began := time.Now()
		for range round {
			text, err := cache.Get(b.Context(), id).Bytes()
			check(err)
			check(json.Unmarshal(text, new(struct{ Payload any })))
		}
		cached += time.Since(began)
		began = time.Now()
		for range round {
			client.Read(read)
		}
		mirrored += time.Since(began)
		check(client.Flush(b.Context()))
	}
	check(client.Close(b.Context()))
	if sent := client.Stats().Sent; sent != int64(b.N*round) {
		b.Fatalf("only %d reads were sent, and dropping one is cheaper", sent)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(cached)/float64(b.N*round), "ns/cached-read")
	b.ReportMetric(float64(mirrored)/float64(b.N*round), "ns/mirrored-read")
	b.ReportMetric(100*float64(mirrored)/float64(cached), "%-of-cached-read")
}
