package daemon

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

const (
	// maxBodiesInFlight bounds the memory of all the requests that are being read.
	maxBodiesInFlight = 4 * api.MaxBodyBytes
	readTimeout       = 15 * time.Second
	firstReservation  = 1 << 20
	// largestReusedBody has room for the clients' largest batch.
	largestReusedBody = 8 << 20
)

var (
	errTooLarge = fmt.Errorf("the body is larger than %d bytes, once decompressed; send smaller batches", api.MaxBodyBytes)
	errEncoding = errors.New("the Content-Encoding must be gzip, or absent")
)

// body is a batch of events. It reserves memory as it arrives, so that a slow or endless one holds little.
type body struct {
	text     []byte
	room     *semaphore.Weighted
	reserved int64
}

var (
	spareBodies = sync.Pool{New: func() any { return new(body) }}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func newBody(room *semaphore.Weighted) *body {
	b := spareBodies.Get().(*body)
	b.room = room
	return b
}

func (b *body) release() {
	b.room.Release(b.reserved)
	if b.text, b.reserved = b.text[:0], 0; cap(b.text) <= largestReusedBody {
		spareBodies.Put(b)
	}
}

// reserve makes room for size bytes in all. It counts the whole of a larger buffer that an earlier body left.
func (b *body) reserve(size int64) error {
	size = max(size, int64(cap(b.text)))
	if !b.room.TryAcquire(size - b.reserved) {
		return shadow.ErrFull
	}
	if b.reserved = size; size > int64(cap(b.text)) {
		b.text = append(make([]byte, 0, size), b.text...)
	}
	return nil
}

func (b *body) read(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > api.MaxBodyBytes {
		return errTooLarge
	}
	source, length := http.MaxBytesReader(w, r.Body, api.MaxBodyBytes), max(r.ContentLength, 0)
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
		return b.fill(source, length)
	case "gzip":
		unzipped := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(unzipped)
		if err := unzipped.Reset(source); err != nil {
			return err
		}
		return b.fill(unzipped, 8*length)
	}
	return errEncoding
}

func (b *body) fill(source io.Reader, expected int64) error {
	for size := min(expected+1, firstReservation); ; size = min(4*b.reserved+512, api.MaxBodyBytes+1) {
		if b.reserved <= expected && expected < size {
			size = expected + 1
		}
		err := b.reserve(size)
		for err == nil && len(b.text) < cap(b.text) {
			var n int
			n, err = source.Read(b.text[len(b.text):cap(b.text)])
			b.text = b.text[:len(b.text)+n]
		}
		switch {
		case len(b.text) > api.MaxBodyBytes:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

func bodyStatus(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge, errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	case errors.Is(err, shadow.ErrFull):
		return http.StatusTooManyRequests
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	}
	return http.StatusBadRequest
}
