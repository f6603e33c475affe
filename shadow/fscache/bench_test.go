package fscache_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/mirror"
)

type prefs struct {
	SingleLanguageMode bool     `json:"single_language_mode"`
	Vocabulary         []string `json:"vocabulary"`
	Language           string   `json:"language"`
	UsesCustomSTT      bool     `json:"uses_custom_stt"`
}

// BenchmarkHit times a bare go-redis GET and decode, a hit, and a mirrored hit.
// They take turns, so that the machine's drift falls on all three alike.
func BenchmarkHit(b *testing.B) {
	const id, readsPerTurn = "uid_123", 100
	ctx, addr := b.Context(), testenv.Redis(b)
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	key := keyOf(id)
	bare := func() error {
		text, err := client.Get(ctx, key).Bytes()
		var envelope struct {
			V          int     `json:"v"`
			FreshUntil float64 `json:"fresh_until"`
			Payload    prefs   `json:"payload"`
		}
		return errors.Join(err, json.Unmarshal(text, &envelope))
	}
	hitWith := func(events *mirror.Client) func() error {
		app := start[prefs](b, openRedis(b, addr), allOn, func(o *fscache.Options) {
			o.Mirror, o.Policies, o.Invalidations = events, []fscache.Policy{{Namespace: namespace, TTL: time.Hour}}, nil
		})
		app.read(id, prefs{Vocabulary: []string{"omi", "firestore", "redis"}, Language: "en"})
		return func() error {
			_, err := app.Get(ctx, id, func(context.Context) (prefs, error) { return prefs{}, errors.New("not a hit") })
			return err
		}
	}
	reads := []func() error{bare, hitWith(nil), hitWith(mirrorTo(b, mirror.Options{}, discard))}
	spent := make([]float64, len(reads))
	for b.Loop() {
		for i, read := range reads {
			began := time.Now()
			for range readsPerTurn {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
			spent[i] += float64(time.Since(began))
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, unit := range []string{"bare-ns", "hit-ns", "mirrored-ns"} {
		b.ReportMetric(spent[i]/float64(b.N*readsPerTurn), unit)
	}
	b.ReportMetric(spent[1]/spent[0], "hit/bare")
	b.ReportMetric(spent[2]/spent[1], "mirrored/hit")
}
