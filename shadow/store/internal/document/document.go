// Package document is the layout that Firestore and DynamoDB share: hashed
// keys, with the key stored and compared, and blobs in chunks under a generation.
package document

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/internal/record"
)

// Kind says what a document holds.
type Kind int

// The kinds.
const (
	Value Kind = iota
	BlobMetadata
	Chunk
)

// maxChunks fits a blob's chunks and metadata in one DynamoDB transaction, or one read.
const maxChunks = 99

// Fields holds strings, int64s and byte slices. A database leaves out fields of other types.
type Fields map[string]any

// Document is one write.
type Document struct {
	Name   string
	Fields Fields
	// ExpiresAt, in Unix milliseconds, is for the platform's own TTL field.
	ExpiresAt int64
}

// Database is a platform. Each call is one request, within the platform's Limits.
type Database interface {
	Name(kind Kind, parts ...string) string
	// Read returns the documents that exist, by name.
	Read(ctx context.Context, names []string) (map[string]Fields, error)
	Write(ctx context.Context, documents []Document) error
	WriteAtomically(ctx context.Context, documents []Document) error
	Delete(ctx context.Context, names []string) error
	Close() error
}

// Limits are a platform's sizes.
type Limits struct {
	ChunkBytes, ReadBatch, WriteBatch int
}

// WithChunkBytes applies a URL's chunk_bytes parameter, which can only make chunks smaller.
func (l Limits) WithChunkBytes(parameter string) (Limits, error) {
	if parameter == "" {
		return l, nil
	}
	const smallest = store.MaxBlobBytes/maxChunks + 1
	size, err := strconv.Atoi(parameter)
	if err != nil || size < smallest || size > l.ChunkBytes {
		return l, fmt.Errorf("chunk_bytes must be from %d to %d", smallest, l.ChunkBytes)
	}
	l.ChunkBytes = size
	return l, nil
}

// New returns the store on db.
func New(db Database, limits Limits, opts store.Options) store.Store {
	return record.New(layout{db, limits}, opts)
}

type layout struct {
	Database
	limits Limits
}

func hash(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

func (l layout) valueNames(keys []string) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = l.Name(Value, hash(key))
	}
	return names
}

// liveRecord reads the fields that values and blobs share. A malformed document is a miss.
func liveRecord(fields Fields, key string, now int64) (record.Record, bool) {
	expiresAt, hasExpiry := fields["expiresAt"].(int64)
	storedKey, _ := fields["key"].(string)
	r := record.Record{Key: key, ExpiresAt: expiresAt}
	return r, hasExpiry && storedKey == key && r.LiveAt(now)
}

func (l layout) ReadValues(ctx context.Context, keys []string, now int64) ([]record.Record, error) {
	return record.ReadPages(ctx, keys, l.limits.ReadBatch, func(ctx context.Context, keys []string) (values []record.Record, err error) {
		names := l.valueNames(keys)
		found, err := l.Read(ctx, names)
		for i, name := range names {
			value, live := liveRecord(found[name], keys[i], now)
			if text, isText := found[name]["value"].(string); live && isText {
				value.Bytes = []byte(text)
				values = append(values, value)
			}
		}
		return values, err
	})
}

func (l layout) WriteValues(ctx context.Context, values []record.Record) error {
	return record.WritePages(ctx, values, l.limits.WriteBatch, func(ctx context.Context, values []record.Record) error {
		documents := make([]Document, len(values))
		for i, v := range values {
			fields := Fields{"key": v.Key, "value": string(v.Bytes), "expiresAt": v.ExpiresAt}
			documents[i] = Document{l.Name(Value, hash(v.Key)), fields, v.ExpiresAt}
		}
		return l.Write(ctx, documents)
	})
}

func (l layout) DeleteValues(ctx context.Context, keys []string) error {
	return record.EachPage(ctx, slices.Collect(slices.Chunk(l.valueNames(keys), l.limits.WriteBatch)), l.Delete)
}

func (l layout) WriteBlob(ctx context.Context, blob record.Record) error {
	var random [8]byte
	rand.Read(random[:])
	hashed, generation := hash(blob.Key), hex.EncodeToString(random[:])
	var documents []Document
	for chunk := range slices.Chunk(blob.Bytes, l.limits.ChunkBytes) {
		name := l.Name(Chunk, hashed, generation, strconv.Itoa(len(documents)))
		documents = append(documents, Document{name, Fields{"bytes": chunk}, blob.ExpiresAt})
	}
	metadata := Fields{
		"key": blob.Key, "contentType": blob.ContentType, "generation": generation,
		"chunks": int64(len(documents)), "expiresAt": blob.ExpiresAt,
	}
	return l.WriteAtomically(ctx, append(documents, Document{l.Name(BlobMetadata, hashed), metadata, blob.ExpiresAt}))
}

func (l layout) ReadBlob(ctx context.Context, key string, now int64) (*record.Record, error) {
	hashed := hash(key)
	name := l.Name(BlobMetadata, hashed)
	found, err := l.Read(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	metadata := found[name]
	blob, live := liveRecord(metadata, key, now)
	blob.ContentType, _ = metadata["contentType"].(string)
	generation, _ := metadata["generation"].(string)
	count, hasCount := metadata["chunks"].(int64)
	if !live || blob.ContentType == "" || generation == "" || !hasCount || count < 0 || count > maxChunks {
		return nil, nil
	}
	if count == 0 {
		return &blob, nil
	}
	names := make([]string, count)
	for i := range names {
		names[i] = l.Name(Chunk, hashed, generation, strconv.Itoa(i))
	}
	if found, err = l.Read(ctx, names); err != nil {
		return nil, err
	}
	for _, name := range names {
		chunk, isBytes := found[name]["bytes"].([]byte)
		if !isBytes {
			return nil, nil
		}
		blob.Bytes = append(blob.Bytes, chunk...)
	}
	return &blob, nil
}
