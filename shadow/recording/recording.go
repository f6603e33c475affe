// Package recording keeps mirrored traffic in a file, for replay and for TTL advice.
// Ids, values and senders' names are keyed digests, so none can be read from it.
//
// A recording is a run of blocks, each of which stands alone:
//
//	"shadowd-recording" | version (1 byte) | length (4) | CRC-32 (4) | zstd data
//
// So recordings can be appended to and concatenated, and a block that a crash
// tore costs only itself.
package recording

import (
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

// Version is the format that this package writes, and the newest that it reads.
const Version = 1

// Magic begins every recording.
const Magic = "shadowd-recording"

const (
	headerBytes = len(Magic) + 1 + 4 + 4
	// maxBlockBytes has room for the largest batch that the daemon takes.
	maxBlockBytes = 2 * api.MaxBodyBytes
)

// An event's flags, above the index of its result.
const (
	resultMask       = 0x0f
	invalidationFlag = 0x10
	testFlag         = 0x20
	valueFlag        = 0x40
)

// results are stored by index, so their order is part of the format.
var results = []api.Result{
	api.ResultDisabled, api.ResultHit, api.ResultMiss, api.ResultExpired, api.ResultRedisError, api.ResultDecodeError,
	api.ResultSet, api.ResultSetError, api.ResultPayloadTooLarge, api.ResultInvalidate, api.ResultInvalidateError,
}

// Batch is one request that the daemon accepted.
type Batch struct {
	Arrived time.Time
	// Sender is nil for a batch without a sender line. Its name is a pseudonym.
	Sender *api.Sender
	Events []Event
}

// Event is a read or an invalidation.
type Event struct {
	Namespace string
	// Entity stands for the id. It is the same in every namespace, as long as the secret is.
	Entity uint64
	// At and Took are in microseconds, by the sender's clock.
	At, Took int64
	Result   api.Result
	// Value is equal for equal values of one entity and namespace. It is zero for
	// a read without a value, or with one that can't be compared.
	Value uint64
	// Size is the value's length in bytes, or zero without one.
	Size         int
	Invalidation bool
	// Test marks an entity of a test run.
	Test bool
}
