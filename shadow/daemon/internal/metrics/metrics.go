// Package metrics exports the pipeline's tallies, the same ones that gates add up, to Prometheus.
package metrics

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/gate"
)

// Outcome is what became of an event that was sent.
type Outcome int

// The outcomes. The last two befall events that were accepted before.
const (
	Accepted Outcome = iota
	Rejected
	Duplicate
	Refused
	Unreadable
	abandoned
	outcomes
)

var outcomeNames = [outcomes]string{"accepted", "rejected", "duplicate", "refused", "unreadable", "abandoned"}

// Snapshot is the daemon's present state.
type Snapshot struct {
	Config   *config.Config
	Backlogs []shadow.Backlog // one for each partition held
	Health   map[string]error
}

type seriesKey struct {
	namespace string
	mode      api.Mode
	traffic   string
}

type series struct {
	shadow.Totals
	trials   gate.Trials
	exemplar shadow.Exemplar
}

// Metrics is a prometheus.Collector, safe for concurrent use.
type Metrics struct {
	version  string
	snapshot func() Snapshot

	mu           sync.Mutex
	events       [outcomes]int64
	series       map[seriesKey]*series
	work         shadow.Work
	gates        []api.Gate
	reloadFailed bool
}

// New returns Metrics that call snapshot at each scrape.
func New(version string, snapshot func() Snapshot) *Metrics {
	return &Metrics{version: version, snapshot: snapshot, series: map[seriesKey]*series{}}
}

// Handler serves /metrics. Exemplars need the OpenMetrics format, which Prometheus asks for.
func (m *Metrics) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true})
}

// CountEvents counts some events with one outcome.
func (m *Metrics) CountEvents(outcome Outcome, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events[outcome] += int64(n)
}

// NoteReload records how the latest reload went.
func (m *Metrics) NoteReload(ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reloadFailed = !ok
}

// SetGates records the latest decisions on real traffic.
func (m *Metrics) SetGates(gates []api.Gate) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gates = gates
}

func (m *Metrics) of(key seriesKey) *series {
	if m.series[key] == nil {
		m.series[key] = new(series)
	}
	return m.series[key]
}

// Add counts a tally.
func (m *Metrics) Add(tally *shadow.Tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.work.Add(tally.Work)
	m.events[abandoned] = m.work.Abandoned
	for key, evidence := range tally.Evidence {
		traffic := api.TrafficReal
		if key.Run != "" {
			traffic = api.TrafficTest
		}
		s := m.of(seriesKey{key.Namespace, key.Mode, traffic})
		s.Add(&evidence.Totals)
		for _, change := range evidence.Changes {
			s.trials = s.trials.Plus(gate.TrialsOf(change.Outcome))
		}
		if evidence.Exemplar.TraceID != "" {
			s.exemplar = evidence.Exemplar
		}
	}
}
