package conformance

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
)

var valueCases = []testCase{
	{"an unwritten key misses", func(t *trial) { t.holds(t.key("k"), "") }},
	{"every kind of JSON reads back as written", func(t *trial) {
		for i, text := range []string{
			`{"b":{"a":[1.5]},"a":1}`, `[1,"two",null,{"x":true}]`, `"plain"`, `""`, `"ü 日本語 🎉 \u0000 <&>` + "\u2028\"",
			`0`, `-12.75`, `9007199254740993`, `true`, `false`, `null`, `{}`, `"2026-09-30T12:00:00.000Z"`, `{"spaced": 1.0}`,
		} {
			key := t.key(strconv.Itoa(i))
			t.set(key, text)
			t.holds(key, text)
		}
	}},
	{"changing the input or a result leaves the value alone", func(t *trial) {
		key, input := t.key("k"), []byte("1234")
		t.succeeds("Set", t.store.Set(t.ctx, key, input, longTTL))
		clear(input)
		result, err := t.store.Get(t.ctx, key)
		t.succeeds("Get", err)
		clear(result)
		t.holds(key, "1234")
	}},
	{"a second write replaces the first", func(t *trial) {
		key := t.key("k")
		t.set(key, "1")
		t.set(key, "2")
		t.holds(key, "2")
	}},
	{"keys that differ in case, script or slashes are separate", func(t *trial) {
		names := []string{"key", "KEY", "ts:v1:avail:rdap:acme.io", "ключ", "a/b", "a//b", "a/../b", "a%2Fb", "a_b", "'; --", "\u00e9", "e\u0301"}
		for i, name := range names {
			t.set(t.key(name), strconv.Itoa(i))
		}
		for i, name := range names {
			t.holds(t.prefix+name, strconv.Itoa(i))
		}
	}},
	{"200 concurrent writes all read back", func(t *trial) {
		for _, step := range []func(key, text string){t.set, t.holds} {
			var running sync.WaitGroup
			for i := range 200 {
				running.Go(func() { step(t.key(strconv.Itoa(i)), strconv.Itoa(i)) })
			}
			running.Wait()
		}
	}},
}

func quoted(text string) string { return `"` + text + `"` }

// refusesToReplace expects each write to fail with want, and to leave the earlier value.
func refusesToReplace(t *trial, earlier string, want error, writes ...store.Entry) {
	key := t.key("k")
	t.set(key, earlier)
	for _, write := range writes {
		t.refuses("Set", t.store.Set(t.ctx, key, write.Value, write.TTL), want)
	}
	t.holds(key, earlier)
}

func entry(text string, ttl time.Duration) store.Entry {
	return store.Entry{Value: []byte(text), TTL: ttl}
}

var ruleCases = []testCase{
	{"a TTL must be above zero", func(t *trial) {
		refusesToReplace(t, "1", store.ErrRange, entry("2", 0), entry("2", -1), entry("2", -time.Second))
	}},
	{"an empty key is refused", func(t *trial) {
		t.refuses("Set", t.store.Set(t.ctx, "", []byte("1"), longTTL), store.ErrRange)
		_, err := t.store.Get(t.ctx, "")
		t.refuses("Get", err, store.ErrRange)
	}},
	{"a key of 512 code units works", func(t *trial) {
		key := t.key(strings.Repeat("語", store.MaxKeyUnits-len(t.prefix)))
		t.set(key, "1")
		t.holds(key, "1")
	}},
	{"a key of 513 code units is refused", func(t *trial) {
		if !t.skipsIfVerbatim() {
			key := t.prefix + strings.Repeat("k", store.MaxKeyUnits-len(t.prefix)-1) + "🎉"
			t.refuses("Set", t.store.Set(t.ctx, key, []byte("1"), longTTL), store.ErrRange)
		}
	}},
	{"what is not JSON is refused", func(t *trial) {
		if !t.skipsIfVerbatim() {
			refusesToReplace(t, "1", store.ErrType, entry("", longTTL), entry("{", longTTL), entry("NaN", longTTL), entry("\"\xff\"", longTTL))
		}
	}},
	{"a value of 262,144 bytes works, and no larger", func(t *trial) {
		largest := strings.Repeat("x", store.MaxValueBytes-2)
		refusesToReplace(t, quoted(largest), store.ErrRange, entry(quoted(largest+"x"), longTTL))
	}},
	{"a value's size is counted in bytes", func(t *trial) {
		refusesToReplace(t, "1", store.ErrRange, entry(quoted(strings.Repeat("é", store.MaxValueBytes/2)), longTTL))
	}},
}
