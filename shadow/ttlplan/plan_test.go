package ttlplan_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/recording"
	"github.com/shadowd/shadowd/shadow/secret"
	"github.com/shadowd/shadowd/shadow/ttlplan"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func options(ttl time.Duration, risk string) ttlplan.Options {
	ns := must(projection.Compile("lang", projection.Spec{Document: "users/{id}", Fields: []string{"a"}, Value: `doc.?a.orValue("")`, TTL: ttl, Risk: risk}))
	return ttlplan.Options{Namespaces: []*projection.Namespace{ns}, Verify: shadow.DefaultVerify, ReadPrice: api.DefaultReadPrice}
}

// traffic reads its users in turn, or with pick as that chooses.
type traffic struct {
	seconds, perSecond, users int
	pick                      func() uint64
	// Every changeEvery-th read follows a write, which is invalidated unless forgotten.
	changeEvery int
	forgotten   bool
	sampleRate  float64
	prefix      string
}

func (tr traffic) record() *bytes.Reader {
	var out bytes.Buffer
	writer := must(recording.NewWriter(&out, options(time.Minute, "low").Namespaces, must(secret.New("a secret for these tests")), api.DefaultTestPrefix))
	versions, text := map[int]byte{}, make([]byte, 95)
	for second := range tr.seconds {
		now := time.Unix(1_800_000_000+int64(second), 0)
		batch := &shadow.Batch{Arrived: now, Sender: &api.Sender{Sender: "pod", SentAt: float64(now.Unix()), SampleRate: tr.sampleRate}}
		for i := range tr.perSecond {
			n := second*tr.perSecond + i
			user := n % tr.users
			if tr.pick != nil {
				user = int(tr.pick())
			}
			event := shadow.Event{ID: fmt.Sprint(tr.prefix, user), At: now.UnixMicro() - 1e6 + int64(i*1e6/tr.perSecond), Result: api.ResultDisabled}
			if tr.changeEvery > 0 && n%tr.changeEvery == 0 {
				if versions[user]++; !tr.forgotten {
					batch.Events = append(batch.Events, shadow.Event{ID: event.ID, At: event.At - 1, Result: api.ResultDisabled, Invalidation: true})
				}
			}
			event.Value, event.Text = projection.Digest{1, versions[user]}, text
			batch.Events = append(batch.Events, event)
		}
		must(0, writer.Append(batch))
	}
	must(0, writer.Close())
	return bytes.NewReader(out.Bytes())
}

func Example() {
	recorded := traffic{seconds: 1500, perSecond: 10, users: 200, changeEvery: 501, sampleRate: 0.01}.record()
	plan, err := ttlplan.New(recorded, options(time.Minute, "low"))
	if err != nil {
		panic(err)
	}
	fmt.Println(plan.Namespaces[0].Advice())
	// Output: change to 5 min
}

func TestFigures(t *testing.T) {
	// A tenth of the users are mirrored: 100, each read every 10 s. So a TTL of 45 s ± 4 serves four reads in five.
	opts := options(45*time.Second, "low")
	opts.TTLs, opts.Verify.ControlRate = []time.Duration{time.Second}, 0
	for budget, verified := range map[float64]float64{50: 8, 2: 2} {
		opts.Verify.Budget = budget
		n := must(ttlplan.New(traffic{seconds: 1000, perSecond: 10, users: 100, sampleRate: 0.1}.record(), opts)).Namespaces[0]
		const monthOfOneASecond = 30 * 86400 * api.DefaultReadPrice / 1e5
		c := n.Candidates[1]
		for name, pair := range map[string][2]float64{
			"hit rate": {c.HitRate, 0.8}, "saved": {c.SavedDollars, 80 * monthOfOneASecond}, "net": {c.NetDollars, (80 - verified) * monthOfOneASecond},
			"memory": {c.RedisBytes, 1000 * (95 + 105 + 56 + 90)}, "hit rate at 1 s": {n.Candidates[0].HitRate, 0},
		} {
			if math.Abs(pair[0]-pair[1]) > pair[1]/100 {
				t.Errorf("budget %v: %s is %v, want %v", budget, name, pair[0], pair[1])
			}
		}
	}
}

func TestAdvice(t *testing.T) {
	busy := traffic{seconds: 1300, perSecond: 5, users: 10, changeEvery: 1001, sampleRate: 0.1}
	with := func(change func(*traffic)) traffic {
		changed := busy
		change(&changed)
		return changed
	}
	faulty, lenient := with(func(tr *traffic) { tr.forgotten = true }), options(5*time.Minute, "low")
	lenient.Stages = []gate.Stage{{Namespaces: []string{"lang"}, MaxStale: 0.03}}
	for name, test := range map[string]struct {
		traffic        traffic
		opts           ttlplan.Options
		advice, reason string
	}{
		"good enough":          {busy, options(5*time.Minute, "low"), "keep 5 min", "too short to judge 15 min"},
		"too short a TTL":      {busy, options(10*time.Second, "low"), "change to 60 s", "5 min would add only"},
		"critical, not longer": {busy, options(10*time.Second, "critical"), "keep 10 s", "It is critical"},
		"critical, shorter":    {busy, options(5*time.Minute, "critical"), "change to 60 s", "only its gate"},
		"critical and stale":   {faulty, options(5*time.Minute, "critical"), "fix invalidation", "only hides the fault"},
		"stale at any TTL":     {faulty, options(5*time.Minute, "low"), "fix invalidation", "Even at 10 s"},
		"a stage's limit":      {faulty, lenient, "change to 30 s", "against a limit of 3%"},
		"nothing changed":      {with(func(tr *traffic) { tr.changeEvery = 0 }), options(10*time.Second, "low"), "keep 10 s", "No cached value changed"},
		"short recording":      {busy, options(time.Hour, "low"), "record more", "takes a recording of 4 h"},
		"few reads":            {with(func(tr *traffic) { tr.seconds = 100 }), options(10*time.Second, "low"), "record more", "500 reads"},
		"every hit verified":   {with(func(tr *traffic) { tr.users, tr.sampleRate = 100, 1 }), options(time.Minute, "low"), "leave off", "verifying its hits"},
	} {
		n := must(ttlplan.New(test.traffic.record(), test.opts)).Namespaces[0]
		if n.Advice() != test.advice || !strings.Contains(n.Reason, test.reason) {
			t.Errorf("%s: got %q because %q; want %q because %q", name, n.Advice(), n.Reason, test.advice, test.reason)
		}
	}
}

func TestBadInput(t *testing.T) {
	tests := traffic{seconds: 2, perSecond: 5, users: 3, prefix: "loadtest-run-"}
	good, halves, renamed := options(time.Minute, "low"), options(time.Minute, "low"), options(time.Minute, "low")
	halves.TTLs, renamed.Namespaces[0].Name = []time.Duration{1500 * time.Millisecond}, "other"
	for want, test := range map[string]struct {
		recorded *bytes.Reader
		opts     ttlplan.Options
	}{
		"not a recording":         {bytes.NewReader([]byte(`{"op":"read"}`)), good},
		"whole seconds":           {tests.record(), halves},
		"10 events of test runs":  {tests.record(), good},
		"doesn't have them: lang": {tests.record(), renamed},
	} {
		if _, err := ttlplan.New(test.recorded, test.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if good.Tests = true; must(ttlplan.New(tests.record(), good)).Events != 10 {
		t.Error("Tests should count the events of test runs")
	}
}

func BenchmarkNew(b *testing.B) {
	for _, events := range []int{100_000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			users := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 10, 100_000)
			recorded := traffic{seconds: events / 4000, perSecond: 4000, users: 1, pick: users.Uint64, changeEvery: 1000}.record()
			for b.Loop() {
				must(recorded.Seek(0, 0))
				must(ttlplan.New(recorded, options(5*time.Minute, "low")))
			}
			b.ReportMetric(float64(events*b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
