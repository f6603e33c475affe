package record

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	pagesAtOnce = 8
	// Escaping can make text six times longer, and Firestore takes 10 MiB a request.
	bytesPerWrite = 1 << 20
)

// ErrReplyTooLarge says that a read asked for too much at once.
var ErrReplyTooLarge = errors.New("the reply is too large")

// ReadPages reads keys a page at a time, and halves any page whose reply is too large.
func ReadPages(ctx context.Context, keys []string, size int, read func(context.Context, []string) ([]Record, error)) ([]Record, error) {
	var mu sync.Mutex
	var all []Record
	err := EachPage(ctx, slices.Collect(slices.Chunk(keys, size)), func(ctx context.Context, page []string) error {
		records, err := read(ctx, page)
		if errors.Is(err, ErrReplyTooLarge) && len(page) > 1 {
			records, err = ReadPages(ctx, page, (len(page)+1)/2, read)
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, records...)
		return err
	})
	return all, err
}

// WritePages writes records in pages that are bounded both in count and in bytes.
func WritePages(ctx context.Context, records []Record, size int, write func(context.Context, []Record) error) error {
	var pages [][]Record
	start, bytes := 0, 0
	for i, r := range records {
		weight := len(r.Key) + len(r.Bytes)
		if i-start == size || bytes+weight > bytesPerWrite {
			pages, start, bytes = append(pages, records[start:i]), i, 0
		}
		bytes += weight
	}
	return EachPage(ctx, append(pages, records[start:]), write)
}

// EachPage handles a few pages at a time, and stops at the first error.
func EachPage[T any](ctx context.Context, pages [][]T, handle func(context.Context, []T) error) error {
	if len(pages) == 1 {
		return handle(ctx, pages[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(pagesAtOnce)
	for _, page := range pages {
		group.Go(func() error { return handle(ctx, page) })
	}
	return group.Wait()
}
