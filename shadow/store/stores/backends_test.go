package stores_test

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/conformance"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

func open(t *testing.T, url string, opts store.Options) store.Store {
	t.Helper()
	s, err := stores.Open(url, opts)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestBackends starts each backend once, and runs on it everything that needs the real program.
func TestBackends(t *testing.T) {
	for name, start := range testenv.Stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			if checkLayout := layoutChecks[name]; checkLayout != nil {
				t.Run("layout", func(t *testing.T) { checkLayout(t, url) })
			}
			t.Run("no mixed blob", func(t *testing.T) { checkNoMixedBlob(t, url) })
			t.Run("conformance", func(t *testing.T) { checkConformance(t, url) })
			t.Run("large batch", func(t *testing.T) { checkLargeBatch(t, url) })
			t.Run("long scan", func(t *testing.T) { checkLongScan(t, url) })
			t.Run("under fscache", func(t *testing.T) { checkUnderCache(t, url) })
		})
	}
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	url := "redis+cluster://" + testenv.RedisCluster(t)[0]
	checkConformance(t, url)
	checkLongScan(t, url)
	checkUnderCache(t, url)
}

func checkConformance(t *testing.T, url string) {
	for _, result := range conformance.Run(t.Context(), func(opts store.Options) (store.Store, error) { return stores.Open(url, opts) }) {
		if result.Status == conformance.Failed {
			t.Errorf("%s: %s", result.Name, result.Detail)
		}
	}
	if left := scan(t, open(t, url, store.Options{}), conformance.KeyPrefix); len(left) > 0 {
		t.Errorf("the suite left %d values behind", len(left))
	}
}

// scan finds nothing in a store that can't scan.
func scan(t *testing.T, s store.Store, prefix string) map[string]bool {
	found := map[string]bool{}
	if scanner, ok := s.(store.Scanner); ok {
		must(t, scanner.Scan(t.Context(), prefix, func(keys []string) error {
			for _, key := range keys {
				found[key] = true
			}
			return nil
		}))
	}
	return found
}

func setNumbered(t *testing.T, s store.Store, prefix string, count int, value []byte) (keys []string) {
	var entries []store.Entry
	for i := range count {
		keys = append(keys, prefix+strconv.Itoa(i))
		entries = append(entries, store.Entry{Key: keys[i], Value: value, TTL: time.Hour})
	}
	must(t, store.SetMany(t.Context(), s, entries))
	return keys
}

func checkLongScan(t *testing.T, url string) {
	s := open(t, url, store.Options{})
	if _, ok := s.(store.Scanner); !ok {
		return
	}
	setNumbered(t, s, "scan:", 2100, []byte("1"))
	setNumbered(t, s, "scan;", 10, []byte("1"))
	if found := scan(t, s, "scan:"); len(found) != 2100 {
		t.Errorf("Scan found %d of 2100 keys", len(found))
	}
}

// The batch is larger than any one request or reply may be.
func checkLargeBatch(t *testing.T, url string) {
	s := open(t, url, store.Options{})
	value := []byte(`"` + strings.Repeat("x", store.MaxValueBytes-2) + `"`)
	values, err := store.GetMany(t.Context(), s, setNumbered(t, s, "large:", 17, value))
	must(t, err)
	for i, got := range values {
		if !bytes.Equal(got, value) {
			t.Errorf("value %d came back as %d bytes", i, len(got))
		}
	}
}

func checkNoMixedBlob(t *testing.T, url string) {
	const chunkBytes, readers, reads = 11_000, 4, 1000
	if backend := stores.Backend(url); backend == "firestore" || backend == "dynamodb" {
		url, _, _ = strings.Cut(url, "&chunk_bytes=")
		url += "&chunk_bytes=" + strconv.Itoa(chunkBytes)
	}
	s := open(t, url, store.Options{})
	versionOf := func(mark byte) store.Blob {
		return store.Blob{Bytes: bytes.Repeat([]byte{mark}, chunkBytes+1+int(mark)), ContentType: fmt.Sprintf("image/v%d", mark)}
	}
	must(t, s.PutBlob(t.Context(), "contended", versionOf(0), time.Hour))

	group, ctx := errgroup.WithContext(context.Background())
	for reader := range readers {
		group.Go(func() error {
			for i := range reads / readers {
				if i%10 == 0 {
					group.Go(func() error { return s.PutBlob(ctx, "contended", versionOf(byte(1+reader+i/10*readers)), time.Hour) })
				}
				got, err := s.GetBlob(ctx, "contended")
				if err != nil || got == nil {
					return fmt.Errorf("read %d found no blob: %w", i, err)
				}
				if want := versionOf(got.Bytes[0]); !bytes.Equal(got.Bytes, want.Bytes) || got.ContentType != want.ContentType {
					return fmt.Errorf("read %d mixes two blobs", i)
				}
			}
			return nil
		})
	}
	must(t, group.Wait())
}
