package ttlplan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/recording"
	"github.com/shadowd/shadowd/shadow/secret"
)

// patience is how long a replay waits for slow senders. Unlike the daemon, it is in no hurry.
const patience = 10 * time.Second

// jitterSeed makes a plan repeatable. It guards nothing: recorded ids are digests already.
const jitterSeed = "the same jitter for every plan"

// blank stands for recorded values, of which only the size is known.
var blank [api.MaxLineBytes]byte

type replayed struct {
	results  []shadow.Simulated
	observed time.Duration
	until    time.Time

	events, testEvents, lostInvalidations, damagedBytes int64
	unknown                                             map[string]bool // namespaces
}

func replay(recorded io.Reader, opts *Options, ttls [][]time.Duration) (*replayed, error) {
	reader, err := recording.NewReader(recorded)
	if err != nil {
		return nil, err
	}
	key, err := secret.New(jitterSeed)
	if err != nil {
		return nil, err
	}
	indexes := map[string]int{}
	for i, ns := range opts.Namespaces {
		indexes[ns.Name] = i
	}
	verify := opts.Verify
	verify.Settle = max(verify.Settle, verify.Tolerance) + patience
	simulation, r := shadow.NewSimulation(ttls, verify, key), &replayed{unknown: map[string]bool{}}
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		simulation.Ingest(r.convert(batch, indexes, opts.Tests))
	}
	r.damagedBytes = reader.DamagedBytes()
	if r.events == 0 {
		return nil, fmt.Errorf("the recording has no event to plan from. %s", strings.Join(append(r.leftOut(), "Record while the app mirrors its reads"), " "))
	}
	r.results, r.observed = simulation.Finish()
	return r, nil
}

func (r *replayed) convert(from *recording.Batch, indexes map[string]int, withTests bool) *shadow.Batch {
	const idBytes = 8
	if r.until = from.Arrived; from.Sender != nil {
		r.lostInvalidations += from.Sender.Lost
	}
	raw := make([]byte, 0, idBytes*len(from.Events))
	for i := range from.Events {
		raw = binary.LittleEndian.AppendUint64(raw, from.Events[i].Entity)
	}
	ids := string(raw) // one allocation for them all
	batch := &shadow.Batch{Sender: from.Sender, Arrived: from.Arrived, Events: make([]shadow.Event, 0, len(from.Events))}
	for i, e := range from.Events {
		index, known := indexes[e.Namespace]
		switch {
		case !known:
			r.unknown[e.Namespace] = true
		case e.Test && !withTests:
			r.testEvents++
		default:
			event := shadow.Event{Namespace: index, ID: ids[i*idBytes:][:idBytes], At: e.At, Took: e.Took, Result: e.Result, Invalidation: e.Invalidation}
			binary.LittleEndian.PutUint64(event.Value[:], e.Value)
			if e.Size > 0 {
				event.Text = blank[:e.Size]
			}
			batch.Events = append(batch.Events, event)
		}
	}
	r.events += int64(len(batch.Events))
	return batch
}

func (r *replayed) leftOut() (notes []string) {
	if r.testEvents > 0 {
		notes = append(notes, "Left out: "+human.Plural(r.testEvents, "event")+" of test runs, which `--tests` would count.")
	}
	if len(r.unknown) > 0 {
		notes = append(notes, "Left out, as the configuration doesn't have them: "+strings.Join(slices.Sorted(maps.Keys(r.unknown)), ", ")+".")
	}
	if r.damagedBytes > 0 {
		notes = append(notes, "Left out: "+human.Bytes(float64(r.damagedBytes))+" of the recording that is damaged.")
	}
	return notes
}

func (r *replayed) caveats() []string {
	notes := r.leftOut()
	if r.lostInvalidations > 0 {
		notes = append(notes, "Senders dropped "+human.Plural(r.lostInvalidations, "invalidation")+" before the recording saw them, so staleness may be lower than shown.")
	}
	if r.observed < 24*time.Hour {
		notes = append(notes, "The recording covers "+human.Seconds(r.observed.Seconds())+", less than a day, so a month's dollars are only as typical as that time was.")
	}
	return append(notes, "Redis is taken to evict nothing and never to fail, and its own bill is not subtracted.")
}
