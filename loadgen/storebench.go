package loadgen

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

// ScratchPrefix begins every key that BenchStore writes.
const ScratchPrefix = "shadowd-bench:"

// StoreBench is a load for a store: a paced phase for latency, then an unpaced one for throughput.
type StoreBench struct {
	// Rate is the paced phase's operations a second, and Duration the length of each phase.
	Rate     float64
	Duration time.Duration
	// MaxOperations ends the unpaced phase early, which bounds the bill.
	MaxOperations int64
	Keys          int
	ValueBytes    int
	// WriteShare is the share of operations that are writes, up to a half.
	WriteShare  float64
	Concurrency int
}

// DefaultStoreBench is light enough for a store that is billed by the operation.
var DefaultStoreBench = StoreBench{
	Rate: 200, Duration: 5 * time.Second, MaxOperations: 50_000, Keys: 200, ValueBytes: 200, WriteShare: 0.1, Concurrency: 32,
}

// StoreResult is how one store did.
type StoreResult struct {
	// Store is its URL, without credentials.
	Store string  `json:"store"`
	Get   Latency `json:"get"`
	Set   Latency `json:"set"`
	// Throughput is operations a second in the unpaced phase.
	Throughput float64 `json:"throughput"`
	// DollarsPerMillion is at list price for this mix. It is nil for a store that is not billed by the operation.
	DollarsPerMillion *float64 `json:"dollars_per_million"`
	PriceBasis        string   `json:"price_basis,omitempty"`
	Failures          []string `json:"failures"`
}

func (b StoreBench) schedule() (*workload.Schedule, error) {
	switch {
	case !(b.WriteShare >= 0 && b.WriteShare <= 0.5):
		return nil, errors.New("the share of writes must be from 0 to 0.5")
	case b.ValueBytes < 2 || b.ValueBytes > store.MaxValueBytes:
		return nil, fmt.Errorf("a value must be from 2 to %d bytes", store.MaxValueBytes)
	case b.Concurrency < 1 || b.MaxOperations < 1 || b.Keys < 1:
		return nil, errors.New("the concurrency, the keys and the most operations must each be at least 1")
	}
	w := workload.Default()
	w.Name, w.Duration, w.Entities, w.Zipf = "bench", b.Duration, b.Keys, 0
	w.Rate, w.Changes = b.Rate*(1-b.WriteShare), b.WriteShare/(1-b.WriteShare)
	return w.Schedule([]*projection.Namespace{{}})
}

func (b StoreBench) price(url string) (perMillion *float64, basis string) {
	price, billed := stores.ListPrice(url)
	if !billed {
		return nil, ""
	}
	return new(price.PerMillionReads*(1-b.WriteShare) + price.PerMillionWrites*b.WriteShare), price.Basis
}

// Cost says the most that BenchStore will do to the store at url.
func (b StoreBench) Cost(url string) string {
	operations := int64(b.Rate*b.Duration.Seconds()) + b.MaxOperations + 2*int64(b.Keys)
	cost := fmt.Sprintf("%s: at most about %s on scratch keys", store.Redact(url), human.Plural(operations, "operation"))
	if perMillion, _ := b.price(url); perMillion != nil {
		cost += ", " + human.Dollars(*perMillion*float64(operations)/1e6) + " at list price"
	}
	return cost + "."
}

// BenchStore measures the store at url. It writes only scratch keys, which it deletes where it can, and which expire.
func BenchStore(ctx context.Context, url string, b StoreBench) (_ *StoreResult, err error) {
	schedule, err := b.schedule()
	if err != nil {
		return nil, err
	}
	s, err := stores.Open(url, store.Options{})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	run := &storeRun{StoreBench: b, store: s, value: fmt.Appendf(nil, "%q", strings.Repeat("x", b.ValueBytes-2))}
	prefix, entries := ScratchPrefix+rand.Text()+":", []store.Entry(nil)
	for i := range b.Keys {
		run.keys = append(run.keys, fmt.Sprint(prefix, i))
		entries = append(entries, store.Entry{Key: run.keys[i], Value: run.value, TTL: run.ttl()})
	}
	if err := uninterrupted(ctx, func(ctx context.Context) error { return store.Ping(ctx, s) }); err != nil {
		return nil, fmt.Errorf("%s: %w", store.Redact(url), err)
	}
	if deleter, canDelete := s.(store.Deleter); canDelete {
		defer func() {
			err = errors.Join(err, uninterrupted(ctx, func(ctx context.Context) error { return deleter.Delete(ctx, run.keys...) }))
		}()
	}
	if err := uninterrupted(ctx, func(ctx context.Context) error { return store.SetMany(ctx, s, entries) }); err != nil {
		return nil, fmt.Errorf("%s: %w", store.Redact(url), err)
	}
	result := &StoreResult{Store: store.Redact(url)}
	result.DollarsPerMillion, result.PriceBasis = b.price(url)
	m := &meter{result: newResult(CacheOn), start: time.Now(), lateAfter: DefaultLateAfter}
	if err := run.paced(ctx, schedule, m, &result.Set); err != nil {
		return nil, err
	}
	result.Throughput = run.unpaced(ctx, m)
	m.stop(schedule, ctx.Err() != nil)
	m.result.summarize()
	result.Set.summarize()
	result.Get, result.Failures = m.result.On.Latency, m.result.Failures
	return result, nil
}

type storeRun struct {
	StoreBench
	store store.Store
	keys  []string
	value []byte
}

func (r *storeRun) ttl() time.Duration { return (2*r.Duration + 10*time.Minute).Round(time.Second) }

func (r *storeRun) do(ctx context.Context, key int, writes bool) error {
	return uninterrupted(ctx, func(ctx context.Context) error {
		if writes {
			return r.store.Set(ctx, r.keys[key], r.value, r.ttl())
		}
		value, err := r.store.Get(ctx, r.keys[key])
		if err == nil && !bytes.Equal(value, r.value) {
			return errors.New("a value that was just written did not come back")
		}
		return err
	})
}

func (r *storeRun) paced(ctx context.Context, schedule *workload.Schedule, m *meter, sets *Latency) error {
	workers := newPool(r.Concurrency, func(op workload.Op) {
		var arm *Arm
		if op.Kind == workload.Read {
			arm = m.result.On
		}
		if !m.beginAlone(arm, op, time.Now()) || ctx.Err() != nil {
			return
		}
		err := r.do(ctx, op.Entity, arm == nil)
		now := time.Now()
		m.Lock()
		defer m.Unlock()
		if arm != nil {
			m.endRead(arm, op, api.ResultHit, now, err)
			return
		}
		m.endWrite(err)
		sets.Histogram.record(now.Sub(m.start) - op.At)
	})
	defer workers.finish()
	return drive(ctx, m.start, schedule.Ops, func(due []workload.Op) {
		for _, op := range due {
			workers.begin(op)
		}
	})
}

func (r *storeRun) unpaced(ctx context.Context, m *meter) (perSecond float64) {
	ctx, cancel := context.WithTimeout(ctx, r.Duration)
	defer cancel()
	var begun, succeeded atomic.Int64
	var workers sync.WaitGroup
	start := time.Now()
	for range r.Concurrency {
		workers.Go(func() {
			for n := begun.Add(1); n <= r.MaxOperations && ctx.Err() == nil; n = begun.Add(1) {
				writes := int64(float64(n)*r.WriteShare) > int64(float64(n-1)*r.WriteShare)
				err := r.do(ctx, int(n)%r.Keys, writes)
				if err == nil {
					succeeded.Add(1)
					continue
				}
				m.Lock()
				if m.noteError(err); writes {
					m.result.WriteErrors++
				} else {
					m.result.On.Errors++
				}
				m.Unlock()
			}
		})
	}
	workers.Wait()
	return human.Ratio(float64(succeeded.Load()), time.Since(start).Seconds())
}

// StoreResults compares stores.
type StoreResults []*StoreResult

// Failed reports whether any store had errors or fell behind.
func (all StoreResults) Failed() bool {
	return slices.ContainsFunc(all, func(r *StoreResult) bool { return len(r.Failures) > 0 })
}

// String is the comparison as a terminal shows it.
func (all StoreResults) String() string {
	var out, notes strings.Builder
	table := newTable(&out)
	fmt.Fprintln(table, "store\tget p50\tget p99\tset p50\tset p99\toperations/s\ta million operations")
	for _, r := range all {
		price := "not billed by the operation"
		if r.DollarsPerMillion != nil {
			price = human.Dollars(*r.DollarsPerMillion)
			fmt.Fprintf(&notes, "\nPrice of %s: %s", r.Store, r.PriceBasis)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.Store, human.Seconds(r.Get.P50.Seconds), human.Seconds(r.Get.P99.Seconds),
			human.Seconds(r.Set.P50.Seconds), human.Seconds(r.Set.P99.Seconds), human.Number(r.Throughput), price)
		for _, failure := range r.Failures {
			fmt.Fprintf(&notes, "\nFAIL: %s: %s.", r.Store, failure)
		}
	}
	table.Flush()
	return strings.TrimSpace(out.String() + notes.String())
}
