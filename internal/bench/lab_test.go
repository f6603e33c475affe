package bench

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"sort"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
)

var rounds = flag.Int("rounds", 3, "how many times each contender runs, in turn with the others")

// shape is a kind of document, and the projection of it that is cached.
type shape struct {
	name, fields, expression string
	// value is the nth user's field. Every user's differs.
	value func(user int) any
	// project is what the app caches, written by hand as the app would.
	project func(doc map[string]any) any
}

func text(name string, bytes int) *shape {
	return &shape{
		name: name, fields: "projected", expression: `doc.?projected.orValue("")`,
		value:   func(user int) any { return fmt.Sprintf("%08d", user) + strings.Repeat("x", bytes-10) },
		project: func(doc map[string]any) any { return doc["projected"] },
	}
}

var (
	tiny, kilobyte, large = text("10B", 10), text("1kB", 1000), text("200kB", 200_000)
	// preferences is like the app's costliest projection: a map of five values from two fields.
	preferences = &shape{
		name: "preferences", fields: "projected, language",
		expression: `{"single": doc.?projected.single.orValue(false), "vocabulary": doc.?projected.vocabulary.orValue([]),
      "language": doc.?language.orValue(""), "custom": doc.?projected.custom.orValue(false), "since": doc.?projected.since.orValue(null)}`,
		value: func(user int) any {
			return map[string]any{"single": user%2 == 0, "vocabulary": []any{fmt.Sprint("word", user), "kubernetes", "shadow"}}
		},
		project: func(doc map[string]any) any {
			p, _ := doc["projected"].(map[string]any)
			return map[string]any{"single": p["single"], "vocabulary": p["vocabulary"], "language": doc["language"], "custom": false, "since": nil}
		},
	}
)

func (s *shape) document(user int) map[string]any {
	doc := map[string]any{"projected": s.value(user), "language": "en"}
	for i := range 18 {
		doc[fmt.Sprint("field", i)] = []any{"some text of a usual length", int64(user), true}[i%3]
	}
	return doc
}

// served is the JSON of what the app's cache holds for a user.
func (s *shape) served(user int) []byte {
	text, _ := fscache.Marshal(s.project(map[string]any{"projected": s.value(user), "language": "en"}))
	return text
}

func userID(user int) string { return fmt.Sprintf("user%024d", user) }

// lab is a source and a Redis, each in a process of its own, so that their work counts for nobody.
type lab struct {
	testing.TB
	firestore, redis string
	source           *writer.Writer
	seeded           map[*shape]int
}

func newLab(tb testing.TB) *lab {
	var embedded api.Sandbox
	if !testenv.Serve(tb, testenv.FreePort(tb), "", "--sandbox").Get("/sandbox", &embedded) {
		tb.Fatal("no sandbox")
	}
	source, err := writer.Dial(embedded.FirestoreAddr, embedded.Project)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { source.Close() })
	return &lab{tb, embedded.FirestoreAddr, testenv.Redis(tb), source, map[*shape]int{}}
}

func (l *lab) seed(s *shape, users int) {
	for l.seeded[s] < users {
		docs := map[string]map[string]any{}
		for bytes := 0; l.seeded[s] < users && bytes < 2<<20; l.seeded[s]++ {
			docs[s.name+"/"+userID(l.seeded[s])] = s.document(l.seeded[s])
			bytes += len(s.served(0)) + 600
		}
		if _, err := l.source.SetMany(l.Context(), docs); err != nil {
			l.Fatal(err)
		}
	}
}

func (s *shape) config(redis, more string) string {
	return fmt.Sprintf(`source: {project: sandbox}
live: {url: "redis://%[1]s/0"}
shadow: {url: "redis://%[1]s/1"}
namespaces:
  ns:
    document: %s/{id}
    fields: [%s]
    value: '%s'
    ttl: 300s
    risk: low
%s`, redis, s.name, s.fields, s.expression, more)
}

// zipf draws users by Zipf's law with the exponent 0.99.
func zipf(users int) func(*rand.Rand) int {
	cumulative, total := make([]float64, users), 0.0
	for user := range cumulative {
		total += math.Pow(float64(user+1), -0.99)
		cumulative[user] = total
	}
	return func(random *rand.Rand) int { return sort.SearchFloat64s(cumulative, random.Float64()*total) }
}
