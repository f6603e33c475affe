package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

var families []family

func define(kind prometheus.ValueType, name, help string, labels ...string) family {
	f := family{prometheus.NewDesc(name, help, labels, nil), kind}
	families = append(families, f)
	return f
}

func counter(name, help string, labels ...string) family {
	return define(prometheus.CounterValue, name, help, labels...)
}

func gauge(name, help string, labels ...string) family {
	return define(prometheus.GaugeValue, name, help, labels...)
}

// perSeries has the labels namespace, mode and traffic before its own.
func perSeries(name, help string, labels ...string) family {
	return counter(name, help, append([]string{"namespace", "mode", "traffic"}, labels...)...)
}

var (
	events        = counter(api.MetricEvents, "Events sent, by what became of them.", "outcome")
	invalidations = counter(api.MetricInvalidations, "Invalidations applied.")
	lookups       = perSeries(api.MetricLookups, "Reads, by what the cache did.", "result")
	verdicts      = perSeries(api.MetricVerdicts, "Hits, by verdict.", "verdict")
	episodes      = perSeries(api.MetricEpisodes, "Findings opened, by cause.", "cause")
	wrongAccess   = perSeries(api.MetricWrongAccess, "Raced, stale and divergent reads that got `allows` wrong.", "access")
	changes       = perSeries(api.MetricChanges, "Tested changes: all, those that left a stale read, and mismatches without a verdict.", "outcome")
	savedReads    = perSeries(api.MetricSavedReads, "Source reads that hits saved, or in shadow mode would save, allowing for sampling.")
	storeFailures = perSeries(api.MetricStoreFailures, "Shadow fills and the app's invalidations that failed.")
	degraded      = perSeries(api.MetricDegradedReads, "Reads that came late, from a sender with another policy, or past the limit of entities.", "reason")
	staleAge      = perSeries(api.MetricStaleAge, "Time from the superseding write to each stale read.")
	cacheLatency  = perSeries(api.MetricCacheLatency, "Time to read one entry from the cache.")
	sourceLatency = perSeries(api.MetricSourceLatency, "Time to read the source.")
	payloadSize   = perSeries(api.MetricPayloadSize, "Size of the envelope of each value read.")

	sourceReads  = counter(api.MetricSourceReads, "Documents that shadowd read, and was billed for.")
	sourceErrors = counter(api.MetricSourceErrors, "Documents that the source did not answer for.")
	clocks       = counter(api.MetricClockDisagreements, "Replies whose read_time was too far from this machine's clock to judge by.")
	unchecked    = counter(api.MetricUnchecked, "Rechecks, and reads without a value, dropped for want of room.")

	gateVerdict  = gauge(api.MetricGateVerdict, "1 for a stage's present verdict.", "stage", "verdict")
	gateRecorded = gauge(api.MetricGateRecorded, "1 while a recorded pass lets later stages go on.", "stage")
	gateEvidence = gauge(api.MetricGateEvidence, "The evidence behind a gate.", "stage", "namespace", "count")
	checkVerdict = gauge(api.MetricCheckVerdict, "1 for a check's present verdict.", "stage", "namespace", "check", "verdict")
	checkValue   = gauge(api.MetricCheckValue, "What a check measured.", "stage", "namespace", "check")
	checkBound   = gauge(api.MetricCheckBound, "The 99.9% bound of a check's value.", "stage", "namespace", "check")
	checkLimit   = gauge(api.MetricCheckLimit, "A check's limit.", "stage", "namespace", "check")
	checkETA     = gauge(api.MetricCheckETA, "How long a check's missing evidence will take, or 0.", "stage", "namespace", "check")

	namespaceInfo = gauge(api.MetricNamespace, "1 for each configured namespace.", "namespace", "risk")
	budget        = gauge(api.MetricBudget, "verify.budget, for all replicas together.")
	admittedShare = gauge(api.MetricAdmittedShare, "The share of low-risk live entities that the budget admits.")
	readPrice     = gauge(api.MetricReadPrice, "The price of one source read.")
	queuedEvents  = gauge(api.MetricQueuedEvents, "Events that wait for verify.settle.")
	waitingReads  = gauge(api.MetricWaitingReads, "Reads that wait for a verdict.")
	senders       = gauge(api.MetricSenders, "Senders heard from in the last 15 seconds.")
	entities      = gauge(api.MetricEntities, "Entities held in memory.")
	partitions    = gauge(api.MetricPartitions, "Partitions whose lease this daemon holds.")
	dependencyUp  = gauge(api.MetricDependencyUp, "1 while a dependency works.", "dependency")
	reloadOK      = gauge(api.MetricReloadOK, "0 after a reload that was refused.")
	build         = gauge(api.MetricBuild, "1, labelled with the version.", "version")
)

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, f := range families {
		out <- f.desc
	}
}

type sink chan<- prometheus.Metric

func emit[N int | int64 | float64](out sink, f family, value N, labels ...string) {
	out <- prometheus.MustNewConstMetric(f.desc, f.kind, float64(value), labels...)
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// Collect implements prometheus.Collector. Every series is there from the start, so that a first failure shows as a rise.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	now := m.snapshot()
	m.mu.Lock()
	defer m.mu.Unlock()
	for outcome, n := range m.events {
		emit(out, events, n, outcomeNames[outcome])
	}
	emit(out, invalidations, m.work.Invalidations)
	emit(out, sourceReads, m.work.SourceReads)
	emit(out, sourceErrors, m.work.SourceErrors)
	emit(out, clocks, m.work.ClockDisagreements)
	emit(out, unchecked, m.work.Unchecked)
	emit(out, reloadOK, oneIf(!m.reloadFailed))
	emit(out, build, 1, m.version)
	for _, ns := range now.Config.Namespaces {
		emit(out, namespaceInfo, 1, ns.Name, ns.Risk)
		for _, mode := range api.Modes {
			for _, traffic := range []string{api.TrafficReal, api.TrafficTest} {
				key := seriesKey{ns.Name, mode, traffic}
				m.of(key).collect(out, key)
			}
		}
	}
	now.collect(out)
	for i := range m.gates {
		collectGate(out, &m.gates[i])
	}
}

func (s *series) collect(out sink, key seriesKey) {
	labels := func(more ...string) []string {
		return append([]string{key.namespace, string(key.mode), key.traffic}, more...)
	}
	for _, verdict := range api.Verdicts {
		emit(out, verdicts, s.Counts[shadow.Verdicts(verdict)], labels(string(verdict))...)
	}
	if key.mode == api.ModeControl {
		return
	}
	for _, result := range shadow.LookupResults {
		emit(out, lookups, s.Counts[shadow.Lookups(result)], labels(string(result))...)
	}
	for _, cause := range api.Causes {
		emit(out, episodes, s.Counts[shadow.Episodes(cause)], labels(string(cause))...)
	}
	for _, access := range []api.Access{api.WrongGrant, api.WrongDenial} {
		emit(out, wrongAccess, s.Counts[shadow.WrongAccess(access)], labels(string(access))...)
	}
	age := histogram(staleAge, &s.StaleAge, shadow.AgeScale, labels())
	if e := s.exemplar; e.TraceID != "" {
		age = prometheus.MustNewMetricWithExemplars(age, prometheus.Exemplar{Value: e.AgeSeconds, Timestamp: e.At, Labels: prometheus.Labels{"trace_id": e.TraceID}})
	}
	out <- age
	if key.mode == api.ModeAudit {
		return
	}
	emit(out, changes, s.trials.Tested, labels("tested")...)
	emit(out, changes, s.trials.Stale, labels("stale")...)
	emit(out, changes, s.trials.Unresolved, labels("unresolved")...)
	emit(out, savedReads, float64(s.Counts[shadow.WeightedHits])/1000, labels()...)
	emit(out, storeFailures, s.Counts[shadow.FailedFills]+s.Counts[shadow.FailedInvalidations], labels()...)
	emit(out, degraded, s.Counts[shadow.LateReads], labels("late")...)
	emit(out, degraded, s.Counts[shadow.OtherPolicyReads], labels("other_policy")...)
	emit(out, degraded, s.Counts[shadow.UntrackedReads], labels("untracked")...)
	out <- histogram(cacheLatency, &s.CacheLatency, shadow.LatencyScale, labels())
	out <- histogram(sourceLatency, &s.SourceLatency, shadow.LatencyScale, labels())
	out <- histogram(payloadSize, &s.PayloadSize, shadow.PayloadScale, labels())
}

func histogram(f family, h *shadow.Histogram, scale shadow.Scale, labels []string) prometheus.Metric {
	cumulative, total := make(map[float64]uint64, len(h.Buckets)), uint64(0)
	for i, n := range h.Buckets[:len(h.Buckets)-1] {
		total += uint64(n)
		cumulative[scale.Bound(i)] = total
	}
	return prometheus.MustNewConstHistogram(f.desc, uint64(h.Count()), h.Sum, cumulative, labels...)
}

func (s Snapshot) collect(out sink) {
	total := shadow.Backlog{AdmittedShare: 1}
	for _, b := range s.Backlogs {
		total.Events, total.Reads, total.Entities = total.Events+b.Events, total.Reads+b.Reads, total.Entities+b.Entities
		total.Senders, total.AdmittedShare = max(total.Senders, b.Senders), min(total.AdmittedShare, b.AdmittedShare)
	}
	emit(out, queuedEvents, total.Events)
	emit(out, waitingReads, total.Reads)
	emit(out, entities, total.Entities)
	emit(out, senders, total.Senders)
	emit(out, admittedShare, total.AdmittedShare)
	emit(out, partitions, len(s.Backlogs))
	emit(out, budget, s.Config.Verify.Budget)
	emit(out, readPrice, s.Config.Source.ReadPrice/100_000)
	for dependency, err := range s.Health {
		emit(out, dependencyUp, oneIf(err == nil), dependency)
	}
}

func collectGate(out sink, g *api.Gate) {
	emit(out, gateRecorded, oneIf(!g.PassedAt.IsZero()), g.Stage)
	for _, decision := range api.Decisions {
		emit(out, gateVerdict, oneIf(g.Verdict == decision), g.Stage, string(decision))
		for _, check := range g.Checks {
			emit(out, checkVerdict, oneIf(check.Verdict == decision), g.Stage, check.Namespace, check.Name, string(decision))
		}
	}
	for _, check := range g.Checks {
		emit(out, checkETA, check.ETASeconds, g.Stage, check.Namespace, check.Name)
		for f, value := range map[family]*float64{checkValue: check.Value, checkBound: check.Bound, checkLimit: check.Limit} {
			if value != nil {
				emit(out, f, *value, g.Stage, check.Namespace, check.Name)
			}
		}
	}
	for _, c := range g.Coverage {
		for name, n := range map[string]int64{
			"reads": c.Reads, "hits": c.Hits, "stale_reads": c.Verdicts[api.Stale], "entities": c.Entities, "tested_changes": c.TestedChanges,
			"stale_changes": c.StaleChanges, "drill_changes": c.DrillChanges, "wrong_grants": c.WrongGrants,
		} {
			emit(out, gateEvidence, n, g.Stage, c.Namespace, name)
		}
	}
}
