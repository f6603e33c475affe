// Package api holds what crosses the wire between shadowd and its clients:
// events, findings, checks, gates and metric names.
package api

import "encoding/json"

// Op says what a line of POST /v1/events describes.
type Op string

// The kinds of line.
const (
	OpSender     Op = "sender"
	OpRead       Op = "read"
	OpInvalidate Op = "invalidate"
)

// Result is what the app's cache did, in the words of its own metrics.
type Result string

// The results of a read. ResultExpired means an expired entry or another
// version, not a difference from the source.
const (
	ResultDisabled        Result = "disabled"
	ResultHit             Result = "hit"
	ResultMiss            Result = "miss"
	ResultExpired         Result = "stale"
	ResultRedisError      Result = "redis_error"
	ResultDecodeError     Result = "decode_error"
	ResultSet             Result = "set"
	ResultSetError        Result = "set_error"
	ResultPayloadTooLarge Result = "payload_too_large"
)

// The results of an invalidation, beside ResultDisabled.
const (
	ResultInvalidate      Result = "invalidate"
	ResultInvalidateError Result = "invalidate_error"
)

// Limits of POST /v1/events.
const (
	MaxBodyBytes = 32 << 20 // also after decompression
	MaxLineBytes = 2 << 20
)

// Event is one read or invalidation. Times are Unix seconds.
type Event struct {
	Op        Op      `json:"op"`
	Namespace string  `json:"namespace"`
	ID        string  `json:"id"`
	At        float64 `json:"at"`
	Took      float64 `json:"took,omitempty"`
	Result    Result  `json:"result,omitempty"`
	// Value is in the cache's own JSON encoding. Without it, shadowd reads the live cache itself.
	Value       json.RawMessage `json:"value,omitempty"`
	Traceparent string          `json:"traceparent,omitempty"`
}

// Sender is the optional first line of a batch.
type Sender struct {
	Op     Op     `json:"op"`
	Sender string `json:"sender"`
	// Seq counts batches from 1. A retry keeps its Seq, and must keep its invalidations.
	Seq int64 `json:"seq"`
	// SentAt is the sender's clock at this attempt, so a retry stamps it again.
	SentAt float64 `json:"sent_at"`
	// Through promises that every invalidation until then is in this batch, an
	// earlier one, or Lost. It defaults to SentAt, which a retry or a backlog would make untrue.
	Through float64 `json:"through,omitempty"`
	// Lost counts the invalidations dropped since the last batch.
	Lost          int64             `json:"lost"`
	Revision      string            `json:"revision,omitempty"`
	SampleRate    float64           `json:"sample_rate,omitempty"`
	GlobalVersion int               `json:"global_version,omitempty"`
	Policies      map[string]Policy `json:"policies,omitempty"`
	Closing       bool              `json:"closing,omitempty"`
}

// Policy is a sender's definition of one namespace.
type Policy struct {
	TTL     float64 `json:"ttl"` // seconds
	Version int     `json:"version"`
}

// IngestReply answers POST /v1/events.
type IngestReply struct {
	Accepted int `json:"accepted"`
	Rejected int `json:"rejected"`
	// Duplicates counts the events of a batch that had already been taken.
	Duplicates int         `json:"duplicates,omitempty"`
	Errors     []LineError `json:"errors"`
}

// LineError says why a line was rejected, without quoting it.
type LineError struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Error is the body of every refusal.
type Error struct {
	Error string `json:"error"`
}
