package gate

import (
	"fmt"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

const (
	// enoughReads is how many it takes before a share of reads can fail a gate, rather than hold it back.
	enoughReads = 1000
	// enoughControlReads is what a control stage needs. The daemon takes 100 at once.
	enoughControlReads = 50
)

func measured(name string, unit api.Unit, value, limit float64, samples int64) api.Check {
	return api.Check{Name: name, Verdict: api.Pass, Unit: unit, Value: &value, Limit: &limit, Samples: samples}
}

// breach is the verdict on a limit that is missed. While the cache may still be warming up, that is no failure.
func (e *examination) breach(samples int64) api.Decision {
	if samples >= enoughReads && (e.at.Run != "" || e.ledger.Observed >= e.MinDuration) {
		return api.Fail
	}
	return api.Inconclusive
}

func (e *examination) checkSilence() api.Check {
	silence := max(0, e.at.Now.Sub(e.ledger.LastEvent))
	check := measured("max_silence", api.UnitSeconds, silence.Seconds(), e.MaxSilence.Seconds(), e.counts.Reads())
	check.Message = "the last read was mirrored " + human.Seconds(silence.Seconds()) + " ago"
	if silence > e.MaxSilence {
		check.Verdict = api.Inconclusive
	}
	if e.ledger.LastEvent.IsZero() {
		check.Value, check.Message = nil, "no read has been mirrored with the cache "+map[api.Mode]string{api.ModeShadow: "off", api.ModeLive: "on"}[sideOf(e.Mode)]
	}
	return check
}

func (e *examination) checkDuration() api.Check {
	check := measured("min_duration", api.UnitSeconds, e.ledger.Observed.Seconds(), e.MinDuration.Seconds(), e.counts.Reads())
	check.Message = "traffic has been observed for " + human.Seconds(*check.Value)
	if left := e.MinDuration - e.ledger.Observed; left > 0 {
		check.Verdict, check.ETASeconds = api.Inconclusive, left.Seconds()
		check.Message += "; it needs " + human.Seconds(left.Seconds()) + " more"
	}
	return check
}

func (e *examination) checkEntities() api.Check {
	entities := e.ledger.Entities
	check := measured("min_entities", api.UnitCount, float64(entities), float64(e.MinEntities), entities)
	check.Message = human.Plural(entities, "entity") + " had a judged hit"
	if more := max(e.MinEntities, 1) - entities; more > 0 {
		check.Verdict = api.Inconclusive
		check.Message += "; it needs " + human.Count(more) + " more"
		e.eta(&check, more, int64(float64(entities)*human.Ratio(e.day.Counts.Judged(), e.counts.Judged())))
	}
	return check
}

func (e *examination) checkHitRate() api.Check {
	reads := e.counts.Reads()
	check := measured("min_hit_rate", api.UnitShare, human.Ratio(e.counts.Hits(), reads), e.MinHitRate, reads)
	check.Message = fmt.Sprintf("%s of %s were hits", human.Share(*check.Value), human.Plural(reads, "read"))
	if *check.Value < e.MinHitRate {
		check.Verdict = e.breach(reads)
		check.Message += ", below " + human.Share(e.MinHitRate)
	}
	lost := e.counts[shadow.Lookups(api.ResultRedisError)] + e.counts[shadow.FailedFills] + e.counts[shadow.LateReads] + e.counts[shadow.UntrackedReads]
	return excused(e.Mode == api.ModeShadow && human.Ratio(e.counts.Hits()+lost, reads) >= e.MinHitRate, check)
}

// checkShare limits a share both over all the evidence and over the last hour.
func (e *examination) checkShare(name string, limit float64, what string, share func(*shadow.Counts) (part, whole int64)) api.Check {
	part, whole := share(e.counts)
	span := ""
	if hourPart, hourWhole := share(&e.hour.Counts); human.Ratio(hourPart, hourWhole) > max(limit, human.Ratio(part, whole)) {
		part, whole, span = hourPart, hourWhole, "in the last hour, "
	}
	check := measured(name, api.UnitShare, human.Ratio(part, whole), limit, whole)
	check.Message = fmt.Sprintf("%s%s of %s %s", span, human.Count(part), human.Count(whole), what)
	if *check.Value > limit {
		check.Verdict = e.breach(whole)
		check.Message += ", over " + human.Share(limit)
	}
	return check
}

func (e *examination) checkRaced() api.Check {
	return e.checkShare("max_raced", e.MaxRaced, "judged hits raced a write", func(c *shadow.Counts) (int64, int64) {
		return c[shadow.Verdicts(api.Raced)], c.Judged()
	})
}

func (e *examination) checkUnverified() api.Check {
	return excused(true, e.checkShare("max_unverified", e.MaxUnverified, "judged hits are unverified", func(c *shadow.Counts) (int64, int64) {
		return c[shadow.Verdicts(api.Unverified)], c.Judged()
	}))
}

// excused keeps our own trouble, such as that of the shadow store, from failing the app's cache.
func excused(ourTrouble bool, check api.Check) api.Check {
	if ourTrouble && check.Verdict == api.Fail {
		check.Verdict = api.Inconclusive
	}
	return check
}

func (e *examination) checkErrors() api.Check {
	return excused(e.Mode == api.ModeShadow, e.checkShare("max_errors", e.MaxErrors, "reads met a cache error", func(c *shadow.Counts) (int64, int64) {
		errors := c[shadow.Lookups(api.ResultRedisError)] + c[shadow.Lookups(api.ResultDecodeError)] + c[shadow.Lookups(api.ResultSetError)] + c[shadow.FailedFills]
		return errors, c.Reads()
	}))
}

func (e *examination) checkLatency() api.Check {
	fair := &e.ledger.Fair
	cache, source := fair.CacheLatency.Quantile(0.5, shadow.LatencyScale), fair.SourceLatency.Quantile(0.5, shadow.LatencyScale)
	check := measured("max_latency_ratio", api.UnitNumber, human.Ratio(cache, source), e.MaxLatencyRatio, min(fair.CacheLatency.Count(), fair.SourceLatency.Count()))
	check.Message = fmt.Sprintf("the median read took %s from the cache and %s from the source", human.Seconds(cache), human.Seconds(source))
	if check.Samples == 0 {
		check.Value, check.Message = nil, "not measured: it needs reads with `took`"
	} else if *check.Value > e.MaxLatencyRatio {
		check.Verdict = e.breach(check.Samples)
	}
	return excused(e.Mode == api.ModeShadow, check)
}

func (e *examination) controlReads() int64 {
	return e.ledger.Control.Judged() - e.ledger.Control[shadow.Verdicts(api.Unverified)]
}

func (e *examination) checkControl() api.Check {
	control, reads := &e.ledger.Control, e.controlReads()
	wrong := control[shadow.Verdicts(api.Stale)] + control[shadow.Verdicts(api.Divergent)]
	check := measured("max_control_mismatch", api.UnitShare, human.Ratio(wrong, reads), e.MaxControlMismatch, reads)
	check.Message = fmt.Sprintf("our projection differed from the app's in %s of %s", human.Count(wrong), human.Plural(reads, "control read"))
	switch {
	case *check.Value > e.MaxControlMismatch && e.Mode == api.ModeControl:
		check.Verdict = api.Fail
	case *check.Value > e.MaxControlMismatch:
		check.Verdict = api.Inconclusive
		check.Message += ", so no verdict can be trusted until `fields` and `value` are corrected"
	case reads < enoughControlReads && e.Mode == api.ModeControl:
		check.Verdict = api.Inconclusive
		check.Message += "; it needs " + human.Count(enoughControlReads-reads) + " more"
	}
	return check
}

// checkPolicy holds a gate back while much of its evidence, or any of the last hour's, is about another cache than the one configured.
func (e *examination) checkPolicy() api.Check {
	const tolerated = 0.01
	other, recent := e.counts[shadow.OtherPolicyReads], e.hour.Counts[shadow.OtherPolicyReads]
	check := measured("policy", api.UnitShare, human.Ratio(other, e.counts.Reads()), tolerated, e.counts.Reads())
	check.Message = fmt.Sprintf("%s came from senders whose TTL or version differs from ours, %s in the last hour", human.Plural(other, "read"), human.Count(recent))
	if recent > 0 || *check.Value > tolerated {
		check.Verdict = api.Inconclusive
	}
	return check
}
