package trace

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/shadowd/shadowd/shadow/recording"
)

const (
	// Senders report in batches, so events are held this long to put them in order.
	reorderSeconds = 5
	maxHeld        = 1 << 19
	// A sender whose batch seems to take longer than this to arrive has a wrong clock.
	transitSeconds = 1
)

// readRecording replays each read as a read, and each invalidation as a change.
func readRecording(in io.Reader, visit func(access) error) error {
	reader, err := recording.NewReader(in)
	if err != nil {
		return err
	}
	var held []access
	release := func(until float64) (err error) {
		slices.SortStableFunc(held, func(a, b access) int { return cmp.Compare(a.seconds, b.seconds) })
		n := 0
		for ; err == nil && n < len(held) && (held[n].seconds <= until || len(held)-n > maxHeld/2); n++ {
			err = visit(held[n])
		}
		held = slices.Delete(held, 0, n)
		return err
	}
	for sorted := 0.0; ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return release(math.Inf(1))
		} else if err != nil {
			return err
		}
		arrived, correction := float64(batch.Arrived.UnixMicro())/1e6, 0.0
		if batch.Sender != nil && math.Abs(arrived-batch.Sender.SentAt) > transitSeconds {
			correction = arrived - batch.Sender.SentAt
		}
		for _, event := range batch.Events {
			a := access{seconds: min(float64(event.At)/1e6+correction, arrived), key: event.Entity, namespace: event.Namespace, size: event.Size}
			if event.Invalidation {
				a.action = remove
			}
			held = append(held, a)
		}
		if arrived >= sorted+reorderSeconds || len(held) > maxHeld {
			if err := release(arrived - reorderSeconds); err != nil {
				return err
			}
			sorted = arrived
		}
	}
}
