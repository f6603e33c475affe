package api

// The daemon's metrics. docs/metrics.md gives their labels.
const (
	MetricEvents        = "shadowd_events_total"
	MetricInvalidations = "shadowd_invalidations_total"
	MetricLookups       = "shadowd_lookups_total"
	MetricVerdicts      = "shadowd_verdicts_total"
	MetricEpisodes      = "shadowd_episodes_total"
	MetricWrongAccess   = "shadowd_wrong_access_total"
	MetricChanges       = "shadowd_tested_changes_total"
	MetricSavedReads    = "shadowd_saved_reads_total"
	MetricStoreFailures = "shadowd_store_failures_total"
	MetricDegradedReads = "shadowd_degraded_reads_total"

	MetricSourceReads        = "shadowd_source_reads_total"
	MetricSourceErrors       = "shadowd_source_errors_total"
	MetricClockDisagreements = "shadowd_clock_disagreements_total"
	MetricUnchecked          = "shadowd_unchecked_total"

	MetricStaleAge      = "shadowd_stale_age_seconds"
	MetricCacheLatency  = "shadowd_cache_latency_seconds"
	MetricSourceLatency = "shadowd_source_latency_seconds"
	MetricPayloadSize   = "shadowd_payload_bytes"

	MetricGateVerdict  = "shadowd_gate_verdict"
	MetricGateRecorded = "shadowd_gate_pass_recorded"
	MetricGateEvidence = "shadowd_gate_evidence"
	MetricCheckVerdict = "shadowd_gate_check_verdict"
	MetricCheckValue   = "shadowd_gate_check_value"
	MetricCheckBound   = "shadowd_gate_check_bound"
	MetricCheckLimit   = "shadowd_gate_check_limit"
	MetricCheckETA     = "shadowd_gate_check_eta_seconds"

	MetricNamespace     = "shadowd_namespace_info"
	MetricBudget        = "shadowd_budget_reads_per_second"
	MetricAdmittedShare = "shadowd_admitted_share"
	MetricReadPrice     = "shadowd_source_read_price_dollars"
	MetricQueuedEvents  = "shadowd_queued_events"
	MetricWaitingReads  = "shadowd_waiting_reads"
	MetricSenders       = "shadowd_senders"
	MetricEntities      = "shadowd_tracked_entities"
	MetricPartitions    = "shadowd_owned_partitions"
	MetricDependencyUp  = "shadowd_dependency_up"
	MetricReloadOK      = "shadowd_config_last_reload_successful"
	MetricBuild         = "shadowd_build_info"
)

// The values of the traffic label.
const (
	TrafficReal = "real"
	TrafficTest = "test"
)

// DefaultReadPrice is dollars for 100,000 Firestore reads.
const DefaultReadPrice = 0.0356
