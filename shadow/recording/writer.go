package recording

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
)

// fullBlockBytes is how much a Writer gathers before it flushes by itself.
const fullBlockBytes = 1 << 20

// Writer makes a recording. It is safe for concurrent use.
type Writer struct {
	namespaces []string
	key        *secret.Key
	testPrefix string

	mu         sync.Mutex
	out        io.Writer
	compressor *zstd.Encoder
	block      []byte
	// lost is why Append lost a block since the last Flush.
	lost error
}

// NewWriter records batches of namespaces to out, which may be a recording opened for appending.
func NewWriter(out io.Writer, namespaces []*projection.Namespace, key *secret.Key, testPrefix string) (*Writer, error) {
	w := &Writer{key: key, testPrefix: testPrefix, out: out}
	for _, ns := range namespaces {
		w.namespaces = append(w.namespaces, ns.Name)
	}
	var err error
	w.compressor, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	// An empty block marks the file as a recording, and tries out at once.
	return w, w.writeBlock()
}

func (w *Writer) encode(batch *shadow.Batch) []byte {
	const usualEventBytes = 28
	var sender []byte
	if batch.Sender != nil {
		facts := *batch.Sender
		facts.Sender = w.key.Digest("recorded sender", facts.Sender).String()
		sender, _ = json.Marshal(facts) // it came from JSON
	}
	previous := batch.Arrived.UnixMicro()
	out := binary.AppendVarint(make([]byte, 0, len(sender)+usualEventBytes*(len(batch.Events)+1)), previous)
	out = binary.AppendUvarint(appendText(out, sender), uint64(len(batch.Events)))
	for i := range batch.Events {
		event := &batch.Events[i]
		out, previous = w.appendEvent(out, event, previous), event.At
	}
	return out
}

func (w *Writer) appendEvent(out []byte, event *shadow.Event, previous int64) []byte {
	flags := byte(slices.Index(results, event.Result))
	if event.Invalidation {
		flags |= invalidationFlag
	}
	if strings.HasPrefix(event.ID, w.testPrefix) {
		flags |= testFlag
	}
	if event.Value.Comparable() {
		flags |= valueFlag
	}
	out = binary.AppendUvarint(append(out, flags), uint64(event.Namespace))
	out = binary.LittleEndian.AppendUint64(out, w.key.Digest("recorded entity", event.ID).Uint64())
	if flags&valueFlag != 0 {
		value := w.key.Digest("recorded value", w.namespaces[event.Namespace], event.ID, string(event.Value[:]))
		out = binary.LittleEndian.AppendUint64(out, max(value.Uint64(), 1))
	}
	out = binary.AppendUvarint(out, uint64(len(event.Text)))
	return binary.AppendUvarint(binary.AppendVarint(out, event.At-previous), uint64(event.Took))
}

func appendText(out, text []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// Append adds a batch. It reaches the file with the next Flush, or sooner. That Flush repeats any error.
func (w *Writer) Append(batch *shadow.Batch) error {
	record := w.encode(batch)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.block = append(w.block, record...); len(w.block) < fullBlockBytes {
		return nil
	}
	err := w.writeBlock()
	w.lost = cmp.Or(w.lost, err)
	return err
}

// Flush writes what has been appended. After an error that much is lost, and the Writer can go on.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	lost := w.lost
	w.lost = nil
	if len(w.block) == 0 {
		return lost
	}
	return cmp.Or(w.writeBlock(), lost)
}

// Close flushes. The file stays the caller's.
func (w *Writer) Close() error { return w.Flush() }

func (w *Writer) writeBlock() error {
	plain := append(appendText(nil, []byte(strings.Join(w.namespaces, ","))), w.block...)
	w.block = w.block[:0]
	if _, err := w.out.Write(frame(w.compressor.EncodeAll(plain, nil))); err != nil {
		return fmt.Errorf("write the recording: %w", err)
	}
	return nil
}

func frame(data []byte) []byte {
	block := binary.LittleEndian.AppendUint32(append([]byte(Magic), Version), uint32(len(data)))
	return append(binary.LittleEndian.AppendUint32(block, crc32.ChecksumIEEE(data)), data...)
}
