// Package trace turns recorded traffic into a schedule for a load test. It reads shadowd's
// own recordings, and CacheLib's and Twitter's traces, plain or in gzip, zstd or bzip2.
// A trace is streamed, so only the number of entities bounds the memory.
package trace

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/recording"
)

// maxValueBytes lets several projections fit in one document.
const maxValueBytes = 150_000

type action uint8

const (
	hit action = iota
	miss
	set
	remove
)

// access is one operation of a trace, in any format.
type access struct {
	seconds float64 // on the trace's own clock
	key     uint64
	// namespace is empty where the format has none.
	namespace string
	action    action
	size      int
}

// errStop ends the reading of a trace early.
var errStop = errors.New("stop")

// Schedule reads the trace at path once, to check and measure it. The Schedule reads it again as it runs, at speed
// times the trace's own pace. Of w it takes the namespaces, the most entities, any duration, and for a trace without times, the rate.
func Schedule(path string, speed float64, w workload.Workload, configured []*projection.Namespace) (*workload.Schedule, error) {
	if !(speed > 0) || math.IsInf(speed, 0) {
		return nil, errors.New("the speed must be above 0: 1 is the trace's own pace")
	}
	if err := w.Check(); err != nil {
		return nil, err
	}
	chosen, err := w.Choose(configured)
	if err != nil {
		return nil, err
	}
	r := &replay{path: path, speed: speed, workload: w, chosen: chosen, indexes: map[string]int{}, entities: map[uint64]int{}}
	for i, ns := range configured {
		r.indexes[ns.Name] = i
	}
	s := &workload.Schedule{Ops: r.ops(), Namespaces: chosen}
	for op, err := range s.Ops {
		switch s.Duration = op.At; {
		case err != nil:
			return nil, err
		case op.Kind == workload.Read:
			s.Reads++
		default:
			s.Writes++
		}
	}
	if s.Reads == 0 {
		return nil, fmt.Errorf("%s has no reads", path)
	}
	// The last operation is given as much time as the others.
	s.Duration = max(time.Millisecond, s.Duration+time.Duration(float64(s.Duration)/max(1, s.Reads+s.Writes-1)))
	s.Entities, s.ValueBytes = len(r.entities), func(entity, namespace int) int { return int(r.sizes[r.slot(entity, namespace)]) }
	if r.folded {
		s.Note = "The trace has more keys than the workload's " + human.Plural(w.Entities, "entity") +
			", so some share one, which raises the hit rate. Raise `entities` to keep them apart."
	}
	return s, nil
}

// replay maps a trace's keys to test entities.
type replay struct {
	path     string
	speed    float64
	workload workload.Workload
	chosen   []int
	indexes  map[string]int

	entities map[uint64]int
	sizes    []int32 // by slot: the first size seen
	folded   bool
}

func (r *replay) slot(entity, namespace int) int { return entity*len(r.indexes) + namespace }

func (r *replay) entityOf(key uint64) int {
	entity, known := r.entities[key]
	switch {
	case known:
	case len(r.entities) < r.workload.Entities:
		entity, r.entities[key] = len(r.entities), len(r.entities)
		r.sizes = append(r.sizes, make([]int32, len(r.indexes))...)
	default:
		entity, r.folded = int(key%uint64(len(r.entities))), true
	}
	return entity
}

func (r *replay) ops() iter.Seq2[workload.Op, error] {
	return func(yield func(workload.Op, error) bool) {
		first, latest, missed := math.NaN(), 0.0, make([]bool, r.workload.Entities)
		err := r.read(func(a access) error {
			op := workload.Op{Entity: r.entityOf(a.key)}
			op.Namespace = r.chosen[op.Entity%len(r.chosen)]
			if a.namespace != "" {
				var known bool
				if op.Namespace, known = r.indexes[a.namespace]; !known {
					return fmt.Errorf("it has the namespace %q, which is not configured", a.namespace)
				}
			}
			if size := &r.sizes[r.slot(op.Entity, op.Namespace)]; *size == 0 {
				*size = int32(min(a.size, maxValueBytes))
			}
			isFill := a.action == set && missed[op.Entity]
			if missed[op.Entity] = a.action == miss; isFill {
				return nil // the app under test makes its own
			}
			if a.action == set || a.action == remove {
				op.Kind = workload.Change
			}
			if math.IsNaN(first) {
				first = a.seconds
			}
			if latest = max(latest, (a.seconds-first)/r.speed); latest > workload.MaxDuration.Seconds() {
				return errors.New("it would take over a year; check that its times are in seconds, or raise the speed")
			}
			op.At = time.Duration(math.Round(latest * float64(time.Second)))
			if limit := r.workload.Duration; (limit > 0 && op.At >= limit) || !yield(op, nil) {
				return errStop
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStop) {
			yield(workload.Op{}, fmt.Errorf("%s: %w", r.path, err))
		}
	}
}

func (r *replay) read(visit func(access) error) error {
	file, err := os.Open(r.path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.New("a trace is read twice, so it must be a file")
	}
	plain, err := decompress(bufio.NewReader(file))
	if err != nil {
		return err
	}
	defer plain.Close()
	in := bufio.NewReader(plain)
	if beginsWith(in, recording.Magic) {
		return readRecording(in, visit)
	}
	return readTable(in, r.workload.Rate, visit)
}

func beginsWith(in *bufio.Reader, magic string) bool {
	start, _ := in.Peek(len(magic))
	return string(start) == magic
}

func decompress(in *bufio.Reader) (io.ReadCloser, error) {
	switch {
	case beginsWith(in, "\x1f\x8b"):
		return gzip.NewReader(in)
	case beginsWith(in, "BZh"):
		return io.NopCloser(bzip2.NewReader(in)), nil
	case beginsWith(in, "\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(in), nil
}
