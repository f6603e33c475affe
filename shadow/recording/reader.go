package recording

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/shadowd/shadowd/shadow/api"
)

// ErrNotRecording means that the input doesn't begin as a recording does.
var ErrNotRecording = errors.New("this is not a recording; make one with `shadowd serve --record FILE`")

var errMalformed = errors.New("the recording has a block that passes its checksum but is malformed")

// Reader streams a recording, in the memory of one block.
type Reader struct {
	blocks       *bufio.Scanner
	decompressor *zstd.Decoder
	damaged      int64

	plain      []byte
	rest       cursor
	namespaces []string
	batch      Batch
}

// NewReader checks that in is a recording.
func NewReader(in io.Reader) (*Reader, error) {
	buffered := bufio.NewReader(in)
	if start, err := buffered.Peek(len(Magic)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if string(start) != Magic {
		return nil, ErrNotRecording
	}
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockBytes))
	if err != nil {
		return nil, err
	}
	r := &Reader{blocks: bufio.NewScanner(buffered), decompressor: decompressor}
	r.blocks.Buffer(make([]byte, fullBlockBytes), headerBytes+maxBlockBytes)
	r.blocks.Split(r.nextBlock)
	return r, nil
}

// DamagedBytes counts what has been passed over so far, such as a block that a crash tore.
func (r *Reader) DamagedBytes() int64 { return r.damaged }

// nextBlock is a bufio.SplitFunc that finds the next whole block.
func (r *Reader) nextBlock(data []byte, atEOF bool) (advance int, block []byte, err error) {
	magic := []byte(Magic)
	for skipped := 0; ; skipped++ {
		found := bytes.Index(data[skipped:], magic)
		if skipped += found; found < 0 {
			if skipped = len(data); !atEOF {
				skipped = max(0, len(data)-len(magic))
			}
		}
		rest, size := data[skipped:], 0
		if len(rest) >= headerBytes {
			size = int(binary.LittleEndian.Uint32(rest[len(magic)+1:]))
			// A header torn after its magic has the next magic where its version should be.
			if version := rest[len(magic)]; version > Version && version != magic[0] {
				return 0, nil, fmt.Errorf("the recording has format %d, and this shadowd reads up to %d: upgrade it", version, Version)
			}
		}
		switch whole := len(rest) >= headerBytes+size; {
		case found < 0, !whole && !atEOF && size <= maxBlockBytes:
			r.damaged += int64(skipped)
			return skipped, nil, nil
		case whole && size > 0 && crc32.ChecksumIEEE(rest[headerBytes:][:size]) == binary.LittleEndian.Uint32(rest[headerBytes-4:]):
			r.damaged += int64(skipped)
			return skipped + headerBytes + size, rest[headerBytes:][:size], nil
		}
	}
}

// Next returns the next batch, or io.EOF. The batch and its events are valid until the next call.
func (r *Reader) Next() (*Batch, error) {
	for len(r.rest.data) == 0 {
		if !r.blocks.Scan() {
			return nil, cmp.Or(r.blocks.Err(), io.EOF)
		}
		var err error
		if r.plain, err = r.decompressor.DecodeAll(r.blocks.Bytes(), r.plain[:0]); err != nil {
			return nil, errMalformed
		}
		r.rest = cursor{data: r.plain}
		r.namespaces = strings.Split(string(r.rest.text()), ",")
	}
	at := r.rest.signed()
	r.batch = Batch{Arrived: time.UnixMicro(at), Events: r.batch.Events[:0]}
	if sender := r.rest.text(); len(sender) > 0 {
		r.batch.Sender = new(api.Sender)
		if json.Unmarshal(sender, r.batch.Sender) != nil {
			r.rest.fail()
		}
	}
	for left := r.rest.unsigned(); left > 0 && !r.rest.failed; left-- {
		event := r.event(at)
		r.batch.Events, at = append(r.batch.Events, event), event.At
	}
	if r.rest.failed {
		return nil, errMalformed
	}
	return &r.batch, nil
}

func (r *Reader) event(previous int64) Event {
	c := &r.rest
	flags, namespace := c.unsigned(), c.unsigned()
	if flags&resultMask >= uint64(len(results)) || namespace >= uint64(len(r.namespaces)) {
		c.fail()
		return Event{}
	}
	event := Event{
		Namespace: r.namespaces[namespace], Entity: c.digest(), Result: results[flags&resultMask],
		Invalidation: flags&invalidationFlag != 0, Test: flags&testFlag != 0,
	}
	if flags&valueFlag != 0 {
		event.Value = c.digest()
	}
	event.Size = int(min(c.unsigned(), api.MaxLineBytes))
	event.At, event.Took = previous+c.signed(), int64(c.unsigned())
	return event
}

// cursor reads a block. Past the end it gives zeros, and remembers that it failed.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) fail() { *c = cursor{failed: true} }

func (c *cursor) take(n int) (taken []byte) {
	if n <= 0 || n > len(c.data) {
		c.fail()
		return nil
	}
	taken, c.data = c.data[:n], c.data[n:]
	return taken
}

func (c *cursor) unsigned() uint64 {
	value, width := binary.Uvarint(c.data)
	c.take(width)
	return value
}

func (c *cursor) signed() int64 {
	value, width := binary.Varint(c.data)
	c.take(width)
	return value
}

func (c *cursor) digest() uint64 {
	if raw := c.take(8); raw != nil {
		return binary.LittleEndian.Uint64(raw)
	}
	return 0
}

func (c *cursor) text() []byte {
	if length := c.unsigned(); length > 0 {
		return c.take(int(length))
	}
	return nil
}
