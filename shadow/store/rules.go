package store

import (
	"errors"
	"fmt"
	"regexp"
	"time"
)

// Limits of what a store takes.
const (
	MaxKeyUnits   = 512 // UTF-16 code units; a Verbatim store has no limit
	MaxValueBytes = 256 << 10
	MaxBlobBytes  = 1 << 20
)

// Match these with errors.Is. No error quotes a key or a value.
var (
	ErrRange    = errors.New("out of range")
	ErrType     = errors.New("wrong type")
	ErrReadOnly = errors.New("the store is open read-only")
	ErrCorrupt  = errors.New("the stored text is not valid JSON")
)

var contentTypePattern = regexp.MustCompile(`^[a-z]+/[a-z0-9.+-]+$`)

// CheckValue applies the rules for a TTL and a value's size that all stores share.
func CheckValue(value []byte, ttl time.Duration) error {
	return checkWrite(len(value), MaxValueBytes, ttl)
}

// CheckBlob applies the rules for a TTL and a blob that all stores share.
func CheckBlob(blob Blob, ttl time.Duration) error {
	if err := checkWrite(len(blob.Bytes), MaxBlobBytes, ttl); err != nil {
		return err
	}
	if !contentTypePattern.MatchString(blob.ContentType) {
		return fmt.Errorf("%w: a content type is like image/png, in lower case and without parameters", ErrType)
	}
	return nil
}

func checkWrite(size, limit int, ttl time.Duration) error {
	if ttl <= 0 {
		return fmt.Errorf("%w: the TTL must be above zero", ErrRange)
	}
	if size > limit {
		return fmt.Errorf("%w: %d bytes is over the limit of %d", ErrRange, size, limit)
	}
	return nil
}
