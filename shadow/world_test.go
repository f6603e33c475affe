package shadow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/memory"
)

const (
	epoch = 1_800_000_000.0
	ttl   = 60.0
)

var (
	key        = secret.Random()
	namespaces = []*projection.Namespace{
		mustCompile("lang", projection.Spec{Fields: []string{"language"}, Value: `doc.?language.orValue("")`, Risk: "low"}),
		mustCompile("byok", projection.Spec{Fields: []string{"byok"}, Value: `doc.?byok.orValue({})`, Allows: `value.?active.orValue(false)`}),
	}
	parser = shadow.NewParser(namespaces, true)
)

func mustCompile(name string, spec projection.Spec) *projection.Namespace {
	spec.Document, spec.TTL = "users/{id}", ttl*time.Second
	ns, err := projection.Compile(name, spec)
	if err != nil {
		panic(err)
	}
	return ns
}

// micros turns seconds since the start of a test into a time.
func micros(seconds float64) int64 { return epoch*1e6 + int64(seconds*1e6+0.5) }

type docVersion struct {
	at     int64
	fields map[string]any // nil once deleted
}

// world is an engine with a source, a clock and stores that a test controls.
type world struct {
	t      testing.TB
	engine *shadow.Engine
	tally  shadow.Tally
	live   store.Store

	mu         sync.Mutex
	now        float64
	docs       map[string][]docVersion
	sourceDown bool
	sourceSkew float64
	calls      int
}

func newWorld(t testing.TB, change ...func(*shadow.Options)) *world {
	w := &world{t: t, docs: map[string][]docVersion{}}
	w.live = w.newStore()
	opts := shadow.Options{Namespaces: namespaces, Verify: shadow.DefaultVerify, History: w, Shadow: w.newStore(), Live: w.live, Key: key, Now: w.clock}
	opts.Verify.ControlRate, opts.Verify.Budget = 0, 1e6
	for _, apply := range change {
		apply(&opts)
	}
	w.engine = shadow.New(opts)
	return w
}

func (w *world) newStore() store.Store { return memory.New(store.Options{Now: w.clock}) }

func (w *world) clock() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.UnixMicro(micros(w.now))
}

// Read is the source. It knows the future, but answers only up to the clock.
func (w *world) Read(_ context.Context, paths, _ []string, at time.Time, found func(int, shadow.Document)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls++
	if w.sourceDown {
		return errors.New("down")
	}
	now := micros(w.now + w.sourceSkew)
	if !at.IsZero() {
		if at.UnixMicro() > now || at.UnixMicro() < now-3600e6 {
			w.t.Errorf("asked for a read_time %v from now", time.Duration(at.UnixMicro()-now)*time.Microsecond)
		}
		now = at.UnixMicro()
	}
	for i, path := range paths {
		v := w.versionAt(strings.TrimPrefix(path, "users/"), now)
		found(i, shadow.Document{Exists: v.fields != nil, Fields: v.fields, Updated: v.at, Read: now})
	}
	return nil
}

func (w *world) versionAt(id string, at int64) (found docVersion) {
	for _, v := range w.docs[id] {
		if v.at <= at {
			found = v
		}
	}
	return found
}

// write sets a field. Writes to one document must be given in time order.
func (w *world) write(at float64, id, field string, value any) {
	fields := map[string]any{}
	maps.Copy(fields, w.versionAt(id, micros(at)).fields)
	fields[field] = value
	w.docs[id] = append(w.docs[id], docVersion{micros(at), fields})
}

func (w *world) remove(at float64, id string) {
	w.docs[id] = append(w.docs[id], docVersion{at: micros(at)})
}

func line(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func readIn(namespace, id string, at, took float64, result api.Result, value any) string {
	return line(api.Event{Op: api.OpRead, Namespace: namespace, ID: id, At: epoch + at, Took: took, Result: result, Value: json.RawMessage(line(value))})
}

func hit(at float64, value any) string { return readIn("lang", "u", at, 0, api.ResultHit, value) }
func miss(at, took float64, value any) string {
	return readIn("lang", "u", at, took, api.ResultMiss, value)
}

func off(at, took float64, value any) string {
	return readIn("lang", "u", at, took, api.ResultDisabled, value)
}

func invalidation(id string, at float64, result api.Result) string {
	return line(api.Event{Op: api.OpInvalidate, Namespace: "lang", ID: id, At: epoch + at, Result: result})
}

func senderLine(name string, seq int64, sentAt float64, change ...func(*api.Sender)) string {
	s := api.Sender{Op: api.OpSender, Sender: name, Seq: seq, SentAt: epoch + sentAt}
	for _, apply := range change {
		apply(&s)
	}
	return line(s)
}

func (w *world) ingest(lines ...string) error {
	batch := parser.Parse([]byte(strings.Join(lines, "\n")), w.clock())
	if batch.Rejected > 0 {
		w.t.Fatal(batch.Errors)
	}
	return w.engine.Ingest(batch)
}

// send delivers a batch at a time.
func (w *world) send(at float64, lines ...string) {
	w.runUntil(at, 0.5)
	if err := w.ingest(lines...); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) runUntil(end, stride float64) {
	for w.now < end {
		w.mu.Lock()
		w.now = min(end, w.now+stride)
		w.mu.Unlock()
		w.engine.Advance(context.Background())
		w.engine.Recheck(context.Background())
		w.engine.Judge(context.Background())
	}
	w.tally.Merge(w.engine.Collect())
}

// finish runs until every read has its verdict.
func (w *world) finish() {
	w.runUntil(w.now+4, 1)
	for deadline := w.now + 300; w.engine.Backlog().Total() > 0; w.runUntil(w.now+2, 2) {
		if w.now > deadline {
			w.t.Fatalf("still holding %+v", w.engine.Backlog())
		}
	}
}

func (w *world) evidence(namespace string, mode api.Mode) *shadow.Evidence {
	return w.tally.Of(shadow.Series{Namespace: namespace, Mode: mode})
}

// verdicts describes the verdicts of lang in a mode, as in "2 match, 1 stale".
func (w *world) verdicts(mode api.Mode) string {
	var parts []string
	for _, verdict := range api.Verdicts {
		if n := w.evidence("lang", mode).Counts[shadow.Verdicts(verdict)]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", verdict))
		}
	}
	return strings.Join(parts, ", ")
}

func (w *world) findings() []*api.Finding {
	return slices.SortedFunc(maps.Values(w.tally.Findings), func(a, b *api.Finding) int { return a.FirstAt.Compare(b.FirstAt) })
}

// expect finishes, and checks the verdicts and each finding's "cause age×reads".
func (w *world) expect(mode api.Mode, verdicts string, findings ...string) {
	w.t.Helper()
	w.finish()
	var got []string
	for _, f := range w.findings() {
		bound := ""
		if f.AgeIsLowerBound {
			bound = "≥"
		}
		got = append(got, fmt.Sprintf("%s %s%.6g×%d", f.Cause, bound, f.AgeSeconds, f.Reads))
	}
	if w.verdicts(mode) != verdicts || !slices.Equal(got, findings) {
		w.t.Errorf("got %q with %q, want %q with %q", w.verdicts(mode), got, verdicts, findings)
	}
}

// changed returns a world in which the language of u goes from en to de at second 10.
func changed(t *testing.T, change ...func(*shadow.Options)) *world {
	w := newWorld(t, change...)
	w.write(-500, "u", "language", "en")
	w.write(10, "u", "language", "de")
	return w
}
