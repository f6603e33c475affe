package conformance

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/shadowd/shadowd/shadow/store"
)

var extraCases = []testCase{
	{"batches keep their order, with repeats and misses", checkBatches},
	{"Delete removes only the values named", checkDelete},
	{"Scan lists the values under a prefix", checkScan},
	{"CompareAndSwap replaces only what was expected", checkSwap},
	{"a read-only store refuses writes", checkReadOnly},
}

func checkBatches(t *trial) {
	const count = 520 // more than one request on every platform
	entries := []store.Entry{{Key: t.key("0"), Value: []byte(`"replaced within the batch"`), TTL: longTTL}}
	keys, want := []string{t.key("absent"), t.key("7")}, []string{"", "7"}
	for i := range count {
		text := strconv.Itoa(i)
		key := t.key(text)
		entries = append(entries, store.Entry{Key: key, Value: []byte(text), TTL: longTTL})
		keys, want = append(keys, key), append(want, text)
	}
	if _, batches := t.store.(store.BatchWriter); !batches {
		entries = entries[1:] // single writes keep no order
	}
	if _, batches := t.store.(store.BatchReader); batches {
		keys, want = append(keys, t.prefix+strings.Repeat("k", store.MaxKeyUnits)), append(want, "")
	}
	t.succeeds("SetMany", store.SetMany(t.ctx, t.store, entries))
	got, err := store.GetMany(t.ctx, t.store, keys)
	t.succeeds("GetMany", err)
	same := func(got []byte, want string) bool { return string(got) == want && (got == nil) == (want == "") }
	t.expect(slices.EqualFunc(got, want, same), "GetMany did not return what SetMany wrote, in the order asked")

	t.succeeds("an empty SetMany", store.SetMany(t.ctx, t.store, nil))
	_, err = store.GetMany(t.ctx, t.store, nil)
	t.succeeds("an empty GetMany", err)
}

func checkDelete(t *trial) {
	deleter, ok := extra[store.Deleter](t)
	if !ok {
		return
	}
	doomed, kept := t.key("doomed"), t.key("kept")
	t.set(doomed, "1")
	t.set(kept, "2")
	t.putBlob(doomed, png(3))
	t.succeeds("Delete", deleter.Delete(t.ctx, doomed, doomed, t.key("absent")))
	t.holds(doomed, "")
	t.holds(kept, "2")
	t.holdsBlob(doomed, png(3))
}

func checkScan(t *trial) {
	scanner, ok := extra[store.Scanner](t)
	if !ok {
		return
	}
	const wildcards = `[a]*%_\`
	want := []string{t.key(wildcards), t.key(wildcards + "1"), t.key(wildcards + "🎉")}
	for _, key := range append([]string{t.key("a"), t.key(`[a]xx\`), t.key("Z")}, want...) {
		t.set(key, "1")
	}
	t.putBlob(t.prefix+wildcards+"blob", png(1))
	var got []string
	t.succeeds("Scan", scanner.Scan(t.ctx, t.prefix+wildcards, func(keys []string) error {
		got = append(got, keys...)
		return nil
	}))
	slices.Sort(got)
	t.expect(slices.Equal(slices.Compact(got), want), "Scan listed %d keys, want exactly the %d under the prefix", len(got), len(want))

	stop := errors.New("stop")
	t.refuses("a stopped Scan", scanner.Scan(t.ctx, t.prefix, func([]string) error { return stop }), stop)
}

func checkSwap(t *trial) {
	swapper, ok := extra[store.Swapper](t)
	if !ok {
		return
	}
	key, one, two := t.key("k"), []byte("1"), []byte("2")
	for i, step := range []struct {
		old, next []byte
		swaps     bool
		leaves    string
	}{{one, two, false, ""}, {nil, one, true, "1"}, {nil, two, false, "1"}, {one, two, true, "2"}, {one, nil, false, "2"}, {two, nil, true, ""}} {
		swapped, err := swapper.CompareAndSwap(t.ctx, key, step.old, step.next, longTTL)
		t.succeeds("CompareAndSwap", err)
		t.expect(swapped == step.swaps, "swap %d reported %t", i+1, swapped)
		t.holds(key, step.leaves)
	}
}

func checkReadOnly(t *trial) {
	observed, err := t.open(store.Options{Now: t.now, ReadOnly: true})
	if t.succeeds("opening read-only", err); err != nil {
		return
	}
	defer observed.Close()
	key := t.key("k")
	t.set(key, "1")
	t.succeeds("a read-only Ping", store.Ping(t.ctx, observed))
	t.refuses("Set", observed.Set(t.ctx, key, []byte("2"), longTTL), store.ErrReadOnly)
	t.refuses("SetMany", store.SetMany(t.ctx, observed, []store.Entry{{Key: key, Value: []byte("2"), TTL: longTTL}}), store.ErrReadOnly)
	t.refuses("PutBlob", observed.PutBlob(t.ctx, key, png(1), longTTL), store.ErrReadOnly)
	if deleter, ok := observed.(store.Deleter); ok {
		t.refuses("Delete", deleter.Delete(t.ctx, key), store.ErrReadOnly)
	}
	t.holds(key, "1")
}
