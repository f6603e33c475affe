package fscache

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shadowd/shadowd/shadow/api"
)

// resultSetCancelled is a fill that lost to an invalidation or to another fill.
// That is the cache working, so it must not set off alerts on set_error.
const resultSetCancelled api.Result = "set_cancelled"

var results = []api.Result{
	api.ResultDisabled, api.ResultHit, api.ResultMiss, api.ResultExpired, api.ResultRedisError, api.ResultDecodeError,
	api.ResultSet, api.ResultSetError, resultSetCancelled, api.ResultPayloadTooLarge, api.ResultInvalidate, api.ResultInvalidateError,
}

type metrics struct {
	requests                   *prometheus.CounterVec
	fetchSeconds, payloadBytes *prometheus.HistogramVec
}

// The buckets are the app's, so that its series and ours can be summed.
func newMetrics() metrics {
	return metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "firestore_cache_requests_total", Help: "What the cache did. A read that fills counts twice.",
		}, []string{"namespace", "result"}),
		fetchSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "firestore_cache_fetch_seconds", Help: "Time spent reading the source.",
			Buckets: []float64{.005, .01, .025, .05, .075, .1, .25, .5, .75, 1, 2.5, 5, 7.5, 10},
		}, []string{"namespace"}),
		payloadBytes: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "firestore_cache_payload_bytes", Help: "Size of encoded envelopes.",
			Buckets: []float64{128, 512, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20},
		}, []string{"namespace"}),
	}
}

func (m metrics) register(r prometheus.Registerer) error {
	return errors.Join(r.Register(m.requests), r.Register(m.fetchSeconds), r.Register(m.payloadBytes))
}

// namespaceMetrics has its labels resolved, so that every series starts at zero and a hit is cheap.
type namespaceMetrics struct {
	requests                   map[api.Result]prometheus.Counter
	fetchSeconds, payloadBytes prometheus.Observer
}

func (m metrics) of(namespace string) namespaceMetrics {
	requests := make(map[api.Result]prometheus.Counter, len(results))
	for _, result := range results {
		requests[result] = m.requests.WithLabelValues(namespace, string(result))
	}
	return namespaceMetrics{requests, m.fetchSeconds.WithLabelValues(namespace), m.payloadBytes.WithLabelValues(namespace)}
}

func (m namespaceMetrics) count(result api.Result) { m.requests[result].Inc() }
