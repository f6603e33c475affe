package redisstore

import (
	"cmp"
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow/store"
)

// A blob is a hash, so that Get and Scan never take it for a value.
const (
	bytesField       = "bytes"
	contentTypeField = "content_type"
)

func (s *Store) blobKey(key string) string {
	return cmp.Or(s.opts.Prefix, store.DefaultPrefix) + "_blobs:" + key
}

// GetBlob implements store.Store.
func (s *Store) GetBlob(ctx context.Context, key string) (*store.Blob, error) {
	if key == "" {
		return nil, errEmptyKey
	}
	fields, err := s.client.HGetAll(ctx, s.blobKey(key)).Result()
	if err != nil && !isMiss(err) {
		return nil, err
	}
	content, found := fields[bytesField]
	if !found || fields[contentTypeField] == "" {
		return nil, nil
	}
	return &store.Blob{Bytes: []byte(content), ContentType: fields[contentTypeField]}, nil
}

// PutBlob implements store.Store.
func (s *Store) PutBlob(ctx context.Context, key string, blob store.Blob, ttl time.Duration) error {
	if err := cmp.Or(s.checkWrite(key), store.CheckBlob(blob, ttl)); err != nil {
		return err
	}
	_, err := s.client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.HSet(ctx, s.blobKey(key), bytesField, blob.Bytes, contentTypeField, blob.ContentType)
		tx.PExpire(ctx, s.blobKey(key), wholeMillis(ttl))
		return nil
	})
	return err
}
