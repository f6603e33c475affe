package shadow

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shadowd/shadowd/internal/pyjson"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

// Event is a read or an invalidation that has been checked.
type Event struct {
	// Namespace indexes the list that the Parser and the Engine were given.
	Namespace    int
	ID           string
	At, Took     Micros
	Result       api.Result
	Invalidation bool
	// Text is the value as sent, or nil without one. Text and Line share the batch's body.
	Text  []byte
	Value projection.Digest
	Line  []byte

	traceparent []byte
}

// Batch is one request's worth of events.
type Batch struct {
	Sender     *api.Sender
	SenderLine []byte
	Events     []Event
	Rejected   int
	Errors     []api.LineError
	// LostInvalidation is set if a rejected line may have been an invalidation that mattered.
	LostInvalidation bool
	Arrived          time.Time
	// Receipt, if set, keeps the batch's results together. They come out of
	// Collect only once every event is settled, with the receipt beside them.
	Receipt string

	size int
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// Release lets a later Parse use the batch's memory. It is optional.
func (b *Batch) Release() {
	*b = Batch{Events: emptied(b.Events)}
	batches.Put(b)
}

const (
	maxReportedErrors = 100
	maxTook           = 10 * minute
	earliestTime      = 1e9  // September 2001
	latestTime        = 1e10 // the year 2286
)

// Parser reads the body of POST /v1/events. It is safe for concurrent use.
type Parser struct {
	indexes      map[string]int
	needsValue   bool
	unknownError error
}

// NewParser accepts events of namespaces. Without a live store, a read needs its value.
func NewParser(namespaces []*projection.Namespace, hasLiveStore bool) *Parser {
	p := &Parser{indexes: map[string]int{}, needsValue: !hasLiveStore}
	var names []string
	for i, ns := range namespaces {
		p.indexes[ns.Name] = i
		names = append(names, ns.Name)
	}
	p.unknownError = fmt.Errorf("namespace is not one of those configured (%s)", strings.Join(names, ", "))
	return p
}

// Parse keeps the good lines of body and says what is wrong with the others.
// The Batch refers to body, which must not change while the Batch is in use.
func (p *Parser) Parse(body []byte, arrived time.Time) *Batch {
	const shortestEvent = 40
	batch := batches.Get().(*Batch)
	batch.Arrived, batch.size, batch.Errors = arrived, len(body), []api.LineError{}
	batch.Events = slices.Grow(batch.Events, min(bytes.Count(body, []byte("\n")), len(body)/shortestEvent)+1)
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(body, []byte("\ufeff"))) {
		number++
		if line = bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		if err := p.parseLine(batch, line); err != nil {
			if batch.Rejected++; batch.Rejected <= maxReportedErrors {
				batch.Errors = append(batch.Errors, api.LineError{Line: number, Message: err.Error()})
			}
		}
	}
	return batch
}

// rawLine holds the members of a line before they are checked.
type rawLine struct {
	op, namespace, id, result, traceparent []byte
	at, took, value                        []byte
	digest                                 projection.Digest
}

func scanLine(line []byte) (raw rawLine, err error) {
	if len(line) > api.MaxLineBytes {
		return raw, fmt.Errorf("the line is longer than %d bytes", api.MaxLineBytes)
	}
	s := pyjson.Scan(line)
	if s.Peek() != pyjson.Object {
		return raw, errors.New("the line is not a JSON object; send one object a line")
	}
	s.Open()
	for name, ok := s.Member(); ok; name, ok = s.Member() {
		var text *[]byte
		switch string(name) {
		case "op":
			text = &raw.op
		case "namespace":
			text = &raw.namespace
		case "id":
			text = &raw.id
		case "result":
			text = &raw.result
		case "traceparent":
			text = &raw.traceparent
		case "at":
			raw.at = s.Raw()
		case "took":
			raw.took = s.Raw()
		case "value":
			start := s.Offset()
			raw.digest = projection.DigestNext(&s)
			raw.value = line[start:s.Offset():s.Offset()]
		default:
			s.Raw()
		}
		if text == nil {
			continue
		}
		if s.Peek() == pyjson.String {
			*text = s.Text()
		} else if other := s.Raw(); other != nil && string(other) != "null" {
			return raw, fmt.Errorf("%s must be a string", name)
		}
	}
	return raw, s.End()
}

func (p *Parser) parseLine(batch *Batch, line []byte) error {
	raw, err := scanLine(line)
	if err != nil {
		batch.LostInvalidation = batch.LostInvalidation || api.Op(raw.op) == api.OpInvalidate || (raw.op == nil && bytes.Contains(line, []byte(api.OpInvalidate)))
		return err
	}
	event := Event{Line: line}
	switch api.Op(raw.op) {
	case api.OpSender:
		err := parseSender(batch, line)
		batch.LostInvalidation = batch.LostInvalidation || err != nil // it may have reported some
		return err
	case api.OpRead:
		event.Text, event.Value, event.traceparent = bytes.TrimSpace(raw.value), raw.digest, raw.traceparent
	case api.OpInvalidate:
		event.Invalidation = true
	default:
		return errors.New("op must be read, invalidate or sender")
	}
	var known bool
	if event.Namespace, known = p.indexes[string(raw.namespace)]; !known {
		return p.unknownError
	}
	event.ID = string(raw.id)
	if err := api.CheckID(event.ID); err != nil {
		return err
	}
	if err := event.parseOutcome(&raw); err != nil {
		batch.LostInvalidation = batch.LostInvalidation || event.Invalidation
		return err
	}
	if !event.Invalidation && event.Text == nil && p.needsValue {
		return errors.New("value is missing, and there is no live.url to read it from")
	}
	batch.Events = append(batch.Events, event)
	return nil
}

func (event *Event) parseOutcome(raw *rawLine) (err error) {
	if event.At, err = parseTime("at", raw.at); err != nil {
		return err
	}
	if event.Took, err = parseTook(raw.took); err != nil {
		return err
	}
	event.Result, err = parseResult(raw.result, event.Invalidation)
	return err
}

var (
	readResults = []api.Result{api.ResultHit, api.ResultDisabled, api.ResultMiss, api.ResultExpired, api.ResultRedisError,
		api.ResultDecodeError, api.ResultSet, api.ResultSetError, api.ResultPayloadTooLarge}
	invalidationResults = []api.Result{api.ResultInvalidate, api.ResultDisabled, api.ResultInvalidateError}
)

func parseResult(text []byte, invalidation bool) (api.Result, error) {
	results := readResults
	if invalidation {
		if text == nil {
			return api.ResultInvalidate, nil
		}
		results = invalidationResults
	}
	if i := slices.IndexFunc(results, func(r api.Result) bool { return string(r) == string(text) }); i >= 0 {
		return results[i], nil
	}
	return "", fmt.Errorf("result must be one of %v", results)
}

func parseTime(name string, raw []byte) (Micros, error) {
	if len(raw) == 0 {
		return 0, fmt.Errorf("%s is missing; give Unix seconds or RFC 3339", name)
	}
	seconds, err := strconv.ParseFloat(string(raw), 64)
	if raw[0] == '"' {
		s := pyjson.Scan(raw)
		var instant time.Time
		instant, err = time.Parse(time.RFC3339Nano, strings.ToUpper(string(s.Text())))
		seconds = float64(instant.UnixMicro()) / 1e6
	}
	switch {
	case err != nil || math.IsNaN(seconds):
		return 0, fmt.Errorf("%s must be a number of Unix seconds, or RFC 3339 text with an offset", name)
	case seconds >= 1000*earliestTime && seconds < 1000*latestTime:
		return 0, fmt.Errorf("%s looks like milliseconds; give Unix seconds", name)
	case seconds >= latestTime:
		return 0, fmt.Errorf("%s is centuries ahead, as microseconds or nanoseconds would be; give Unix seconds", name)
	case seconds < earliestTime:
		return 0, fmt.Errorf("%s is before 2001, as a monotonic clock would be; give Unix seconds", name)
	}
	return toMicros(seconds), nil
}

func parseTook(raw []byte) (Micros, error) {
	if raw == nil || string(raw) == "null" {
		return 0, nil
	}
	seconds, err := strconv.ParseFloat(string(raw), 64)
	if err != nil || !(seconds >= 0 && seconds <= float64(maxTook/second)) {
		return 0, fmt.Errorf("took must be a number of seconds from 0 to %d", maxTook/second)
	}
	return toMicros(seconds), nil
}

func toMicros(seconds float64) Micros { return Micros(math.Round(seconds * 1e6)) }

func toSeconds(t Micros) float64 { return float64(t) / 1e6 }
