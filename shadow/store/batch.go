package store

import (
	"context"

	"golang.org/x/sync/errgroup"
)

const singleCallsAtOnce = 16

// GetMany reads keys from any store, in one round trip where it can.
func GetMany(ctx context.Context, s Store, keys []string) ([][]byte, error) {
	if batcher, ok := s.(BatchReader); ok {
		return batcher.GetMany(ctx, keys)
	}
	values := make([][]byte, len(keys))
	return values, each(ctx, len(keys), func(ctx context.Context, i int) (err error) {
		values[i], err = s.Get(ctx, keys[i])
		return err
	})
}

// SetMany writes entries to any store, in one round trip where it can.
func SetMany(ctx context.Context, s Store, entries []Entry) error {
	if batcher, ok := s.(BatchWriter); ok {
		return batcher.SetMany(ctx, entries)
	}
	return each(ctx, len(entries), func(ctx context.Context, i int) error {
		return s.Set(ctx, entries[i].Key, entries[i].Value, entries[i].TTL)
	})
}

func each(ctx context.Context, n int, call func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(singleCallsAtOnce)
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return call(ctx, i)
		})
	}
	return group.Wait()
}
