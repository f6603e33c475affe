package conformance

import (
	"crypto/rand"

	"github.com/shadowd/shadowd/shadow/store"
)

func png(content ...byte) store.Blob { return store.Blob{Bytes: content, ContentType: "image/png"} }

var blobCases = []testCase{
	{"an unwritten blob misses", func(t *trial) { t.expect(t.getBlob(t.prefix) == nil, "GetBlob found a blob") }},
	{"a blob reads back exactly", func(t *trial) {
		blob := png(0, 1, 2, 127, 128, 129, 200, 254, 255, 0)
		t.putBlob(t.prefix+"a/b", blob)
		t.holdsBlob(t.prefix+"a/b", blob)
	}},
	{"an empty blob is a hit", func(t *trial) {
		t.putBlob(t.prefix, png())
		t.holdsBlob(t.prefix, png())
	}},
	{"changing the input or a result leaves the blob alone", func(t *trial) {
		input := png(1, 2, 3)
		t.putBlob(t.prefix, input)
		clear(input.Bytes)
		if result := t.getBlob(t.prefix); result != nil {
			clear(result.Bytes)
		}
		t.holdsBlob(t.prefix, png(1, 2, 3))
	}},
	{"values and blobs have separate keys", func(t *trial) {
		key := t.key("k")
		t.putBlob(key, png(1))
		t.holds(key, "")
		t.set(key, "2")
		t.holdsBlob(key, png(1))
	}},
	{"a blob of 1 MiB reads back whole, and no larger is taken", func(t *trial) {
		content := make([]byte, store.MaxBlobBytes+1)
		rand.Read(content)
		t.putBlob(t.prefix, png(content[1:]...))
		t.refuses("PutBlob", t.store.PutBlob(t.ctx, t.prefix, png(content...), longTTL), store.ErrRange)
		t.holdsBlob(t.prefix, png(content[1:]...))
	}},
	{"a blob needs a key, a TTL and a plain content type", func(t *trial) {
		t.refuses("a TTL of zero", t.store.PutBlob(t.ctx, t.prefix, png(1), 0), store.ErrRange)
		t.refuses("an empty key", t.store.PutBlob(t.ctx, "", png(1), longTTL), store.ErrRange)
		for _, contentType := range []string{"", "png", "Image/PNG", "text/html; charset=utf-8", "image/png\n"} {
			t.refuses("a bad content type", t.store.PutBlob(t.ctx, t.prefix, store.Blob{ContentType: contentType}, longTTL), store.ErrType)
		}
	}},
}
