package fscache

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/shadowd/shadowd/internal/pyjson"
)

// MaxEnvelopeBytes is the largest encoded envelope that is cached.
const MaxEnvelopeBytes = 256_000

// maxSeconds keeps a time's microseconds within an int64.
const maxSeconds = 9e12

var errEnvelope = errors.New("an envelope is an object with a whole number v, a number fresh_until and a payload")

// Envelope is what the cache stores under a key. Times are kept to the microsecond.
type Envelope struct {
	Version    int       // of the policy
	CreatedAt  time.Time // zero when the envelope has none
	FreshUntil time.Time
	Payload    []byte // Python's JSON, so it may hold NaN
}

// Serves reports whether the app would count the envelope as a hit.
func (e Envelope) Serves(policyVersion int, now time.Time) bool {
	return e.Version == policyVersion && !e.FreshUntil.Before(now)
}

// Encode writes the envelope as the app does.
func (e Envelope) Encode() []byte {
	return fmt.Appendf(nil, `{"v": %d, "kind": "value", "created_at": %s, "fresh_until": %s, "payload": %s}`,
		e.Version, formatSeconds(e.CreatedAt), formatSeconds(e.FreshUntil), e.Payload)
}

func formatSeconds(t time.Time) string { return formatFloat(float64(t.UnixMicro()) / 1e6) }

// ParseEnvelope reads a stored envelope. The payload shares text's memory.
func ParseEnvelope(text []byte) (Envelope, error) {
	s := pyjson.Scan(text)
	if s.Peek() != pyjson.Object {
		return Envelope{}, errEnvelope
	}
	var payload []byte
	version, createdAt, freshUntil := math.NaN(), math.NaN(), math.NaN()
	s.Open()
	for name, ok := s.Member(); ok; name, ok = s.Member() {
		switch raw := s.Raw(); string(name) {
		case "v":
			version = numberOrNaN(raw)
		case "created_at":
			createdAt = numberOrNaN(raw)
		case "fresh_until":
			freshUntil = numberOrNaN(raw)
		case "payload":
			payload = raw
		}
	}
	if err := s.End(); err != nil {
		return Envelope{}, fmt.Errorf("malformed envelope: %w", err)
	}
	if version != math.Trunc(version) || math.Abs(version) > 1<<53 || math.IsNaN(freshUntil) || payload == nil {
		return Envelope{}, errEnvelope
	}
	return Envelope{int(version), fromSeconds(createdAt), fromSeconds(freshUntil), payload}, nil
}

func numberOrNaN(raw []byte) float64 {
	number, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return math.NaN()
	}
	return number
}

func fromSeconds(seconds float64) time.Time {
	if math.IsNaN(seconds) {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(max(-maxSeconds, min(seconds, maxSeconds)) * 1e6)))
}
