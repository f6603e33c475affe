package mirror

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

const (
	lineSyntaxBytes = 160 // keys, punctuation and times
	longestEscape   = len(`\u0000`)
)

// batch collects events as the client's queue, and is then sent whole.
type batch struct {
	reads, invalidations lines
	lost                 int64

	settled chan struct{}
	err     error // set before settled is closed
}

func newBatch() *batch { return &batch{settled: make(chan struct{})} }

func (b *batch) size() int { return len(b.reads.text) + len(b.invalidations.text) }

func (b *batch) wait(ctx context.Context) error {
	select {
	case <-b.settled:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Read) maxLineBytes() int {
	return lineSyntaxBytes + len(r.Value) + longestEscape*(len(r.Namespace)+len(r.ID)+len(r.Result)+len(r.Traceparent))
}

func (r *Read) sendable() bool {
	return r.maxLineBytes() <= api.MaxLineBytes && api.CheckID(r.ID) == nil
}

// lines is events as api.Event has them. encoding/json would allocate, and refuse a value's bare NaN.
type lines struct {
	text  []byte
	count int64
}

func (l lines) emptied() lines { return lines{text: l.text[:0]} }

func (l *lines) add(op api.Op, event *Read) {
	b := appendString(append(l.text, `{"op":`...), string(op))
	b = appendString(append(b, `,"namespace":`...), event.Namespace)
	b = appendString(append(b, `,"id":`...), event.ID)
	b = appendSeconds(append(b, `,"at":`...), event.At.UnixMicro())
	if event.Took > 0 {
		// Rounding up keeps the whole read inside its reported span.
		end := event.At.Add(event.Took + time.Microsecond - 1)
		b = appendSeconds(append(b, `,"took":`...), end.UnixMicro()-event.At.UnixMicro())
	}
	if event.Result != "" {
		b = appendString(append(b, `,"result":`...), string(event.Result))
	}
	if event.Traceparent != "" {
		b = appendString(append(b, `,"traceparent":`...), event.Traceparent)
	}
	if len(event.Value) > 0 {
		b = appendOnOneLine(append(b, `,"value":`...), event.Value)
	}
	b = append(b, "}\n"...)
	l.text, l.count = b, l.count+1
}

func appendString(b []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(s) // a string always encodes
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}

func appendSeconds(b []byte, micros int64) []byte {
	micros = max(micros, 0)
	b = strconv.AppendInt(b, micros/1e6, 10)
	point := len(b)
	b = strconv.AppendInt(b, 1e6+micros%1e6, 10) // the leading 1 keeps the fraction's zeros
	b[point] = '.'
	return b
}

// appendOnOneLine turns newlines into tabs, which JSON allows in just the same places.
func appendOnOneLine(b, value []byte) []byte {
	for {
		line, rest, found := bytes.Cut(value, []byte("\n"))
		if b = append(b, line...); !found {
			return b
		}
		b, value = append(b, '\t'), rest
	}
}
