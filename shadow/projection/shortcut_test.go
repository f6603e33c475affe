package projection

import (
	"math/rand/v2"
	"testing"
	"time"
)

func randomValue(random *rand.Rand, depth int) any {
	if kinds := []any{nil, true, int64(1), 1.5, "", "text", time.Unix(1, 0), []any{nil}, Incomparable{}}; depth == 0 || random.IntN(3) == 0 {
		return kinds[random.IntN(len(kinds))]
	}
	fields := map[string]any{}
	for range random.IntN(4) {
		fields[[]string{"a", "b", "c"}[random.IntN(3)]] = randomValue(random, depth-1)
	}
	return fields
}

func TestTheShortcutAgreesWithCEL(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for value, hasShortcut := range map[string]bool{
		`doc.?a.orValue("")`: true, `doc.?a.b.orValue(null)`: true, `doc.?a.?b.c.orValue([])`: true, `doc.?b.orValue({})`: true, `{}`: true,
		`{"z": doc.?a.b.orValue(-1), "é": doc.?b.c.orValue(false), "m": {"n": doc.?a.orValue(2u)}}`: true,
		`doc.?a.orValue([1])`: false, `doc[?"a"].orValue("")`: false, `{"k": 1}`: false, `doc.?a.orValue(doc.?b.orValue(0))`: false,
		`{?"k": doc.?a}`: false, `has(doc.a) ? doc.a.?b.orValue(0) : 0`: false, `doc`: false,
	} {
		ns, err := Compile("ns", Spec{Document: "users/{id}", Fields: []string{"a", "b.c"}, Value: value, TTL: time.Minute})
		if err != nil || (ns.shortcut != nil) != hasShortcut {
			t.Fatalf("%s: %v, or the wrong way", value, err)
		}
		for range 2000 {
			doc, _ := randomValue(random, 4).(map[string]any)
			var want Digest
			if projected, err := ns.Project(doc); err == nil {
				want = DigestOf(projected)
			}
			if ns.Digest(doc) != want {
				t.Fatalf("%s differs on %v", value, doc)
			}
		}
	}
}
