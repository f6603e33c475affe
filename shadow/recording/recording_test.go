package recording

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
)

const body = `{"op":"sender","sender":"pod-seven","seq":41,"sent_at":1781460004,"sample_rate":0.5}
{"op":"read","namespace":"language","id":"alice","at":1781460000.123,"took":0.012,"result":"disabled","value":"klingon"}
{"op":"read","namespace":"language","id":"alice","at":1781460001,"result":"hit","value":"klingon"}
{"op":"read","namespace":"language","id":"loadtest-a-1","at":1781460000.5,"result":"miss","value":"klingon"}
{"op":"invalidate","namespace":"plan","id":"alice","at":1781460003.5,"result":"invalidate_error"}`

var (
	key        = secret.Random()
	namespaces = []*projection.Namespace{{Name: "language"}, {Name: "plan"}}
	parsed     = shadow.NewParser(namespaces, true).Parse([]byte(body), time.Unix(1781460004, 0))
)

// record returns a recording of so many copies of body.
func record(t testing.TB, batches int) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file, namespaces, key, api.DefaultTestPrefix)
	for range batches {
		err = errors.Join(err, w.Append(parsed))
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func readAll(in io.Reader) (events []Event, damaged int64, err error) {
	r, err := NewReader(in)
	if err != nil {
		return nil, 0, err
	}
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return events, r.DamagedBytes(), nil
		} else if err != nil {
			return nil, 0, err
		}
		events = append(events, batch.Events...)
	}
}

func TestPseudonymsKeepOnlyWhatReplayNeeds(t *testing.T) {
	events, damaged, err := readAll(bytes.NewReader(record(t, 10_000)))
	if err != nil || damaged != 0 || len(events) != 40_000 {
		t.Fatalf("got %d events, %d damaged bytes, %v", len(events), damaged, err)
	}
	first, again, otherUser, invalidation := events[0], events[1], events[2], events[3]
	if first.Entity != again.Entity || first.Entity != invalidation.Entity || first.Entity == otherUser.Entity {
		t.Errorf("entities are not told apart by id alone: %+v", events[:4])
	}
	if first.Value != again.Value || first.Value == otherUser.Value || invalidation.Value != 0 || !invalidation.Invalidation {
		t.Errorf("values are not bound to their entity: %+v", events[:4])
	}
	w, _ := NewWriter(io.Discard, namespaces, key, api.DefaultTestPrefix)
	for _, private := range []string{"alice", "klingon", "pod-seven", string(parsed.Events[0].Value[:8])} {
		if bytes.Contains(w.encode(parsed), []byte(private)) {
			t.Errorf("%q is readable", private)
		}
	}
}

func TestACrashAtAnyByteCostsOnlyItsBlock(t *testing.T) {
	whole, empty := record(t, 1), len(record(t, 0))
	for cut := empty + 1; cut < len(whole); cut++ {
		crashed := slices.Concat(whole, whole[empty:cut])
		for restarts, file := range [][]byte{crashed, slices.Concat(crashed, whole)} {
			events, damaged, err := readAll(iotest.OneByteReader(bytes.NewReader(file)))
			if err != nil || len(events) != 4*(1+restarts) || damaged != int64(cut-empty) {
				t.Fatalf("cut at %d, %d restarts: %d events, %d damaged bytes, %v", cut, restarts, len(events), damaged, err)
			}
		}
	}
}

// disk refuses every write while it is full.
type disk struct{ full bool }

var errDiskFull = errors.New("no space left")

func (d *disk) Write(data []byte) (int, error) {
	if d.full {
		return 0, errDiskFull
	}
	return len(data), nil
}

func TestFlushReportsABlockThatAppendLost(t *testing.T) {
	var out disk
	w, _ := NewWriter(&out, namespaces, key, api.DefaultTestPrefix)
	out.full = true
	if err := w.Append(&shadow.Batch{Events: slices.Repeat([]shadow.Event{{Result: api.ResultHit}}, fullBlockBytes/8)}); !errors.Is(err, errDiskFull) {
		t.Errorf("Append gave %v", err)
	}
	out.full = false
	if first, second := w.Flush(), w.Flush(); !errors.Is(first, errDiskFull) || second != nil {
		t.Errorf("two flushes gave %v and %v, want the loss once", first, second)
	}
}

func TestRefusals(t *testing.T) {
	newer := record(t, 1)
	newer[len(Magic)]++
	for file, want := range map[string]string{"": "not a recording", body: "not a recording", string(newer): "format 2"} {
		if _, _, err := readAll(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzReader tries its input as a file, and as the inside of a sound block.
func FuzzReader(f *testing.F) {
	w, _ := NewWriter(io.Discard, namespaces, key, api.DefaultTestPrefix)
	f.Add(record(f, 2))
	f.Add(append(appendText(nil, []byte("language,plan")), w.encode(parsed)...))
	compressor, _ := zstd.NewWriter(nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, damaged, _ := readAll(bytes.NewReader(data)); damaged > int64(len(data)) {
			t.Errorf("%d of %d bytes are damaged", damaged, len(data))
		}
		if events, _, _ := readAll(bytes.NewReader(frame(compressor.EncodeAll(data, nil)))); len(events) > len(data) {
			t.Errorf("%d events came of %d bytes", len(events), len(data))
		}
	})
}

func BenchmarkRead(b *testing.B) {
	w, _ := NewWriter(io.Discard, namespaces, key, api.DefaultTestPrefix)
	large := shadow.Batch{Arrived: parsed.Arrived, Events: slices.Repeat(parsed.Events, 250)}
	var file bytes.Buffer
	w.out = &file
	for range 1000 {
		_ = w.Append(&large)
	}
	_ = w.Close()
	for b.Loop() {
		r, err := NewReader(bytes.NewReader(file.Bytes()))
		for err == nil {
			_, err = r.Next()
		}
	}
	b.ReportMetric(1e6*float64(b.N)/b.Elapsed().Seconds(), "events/s")
}
