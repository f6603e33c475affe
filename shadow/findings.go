package shadow

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/shadowd/shadowd/shadow/api"
)

// report adds a wrong read to the finding of its episode.
func (e *Engine) report(r *read, evidence *Evidence) {
	ep := r.episode
	if ep.finding == nil {
		ep.finding = e.newFinding(r)
		evidence.Counts[Episodes(ep.finding.Cause)]++
		if f := ep.finding; e.findingLogs.Allow() {
			e.opts.Log.Warn("new finding", "id", f.ID, "namespace", f.Namespace, "mode", r.mode, "verdict", f.Verdict, "cause", f.Cause, "entity", f.Entity)
		}
	}
	finding := *ep.finding
	finding.Mode, finding.Reads, finding.Access = r.mode, 1, r.access
	finding.At, finding.FirstAt = instant(r.from), instant(r.from)
	if ep.verdict == api.Stale {
		finding.AgeSeconds = toSeconds(r.from - ep.wrongFrom)
		evidence.StaleAge.Observe(finding.AgeSeconds, AgeScale)
		if !ep.explained {
			evidence.Counts[UnexplainedReads]++
		}
		if r.wasServed {
			evidence.Counts[FollowedUpStale]++
		}
		if r.isFair() {
			evidence.Counts[ExposedReads]++
			r.entity.countStaleChange(ep, evidence)
		}
	}
	if traceID := e.traceOf(r, &finding); traceID != "" {
		finding.TraceID, evidence.Exemplar = traceID, Exemplar{traceID, finding.AgeSeconds, finding.At}
	}
	if r.isOwn() {
		r.reply.Cause, r.reply.AgeSeconds, r.reply.Finding = finding.Cause, finding.AgeSeconds, finding.ID
	}
	e.tallyOf(r.origin).addFinding(&finding)
}

func (e *Engine) newFinding(r *read) *api.Finding {
	ent, ep := r.entity, r.episode
	around := e.circumstancesOf(r, ep)
	finding := &api.Finding{
		ID: e.findingID(ent, ep), Namespace: ent.ns.Name, Verdict: ep.verdict, Cause: e.causeOf(r, ep, around),
		AgeIsLowerBound: ep.verdict == api.Stale && ep.wrongFrom != ep.superseded,
		Entity:          ent.digest.String(), SealedID: e.opts.Key.SealID(ent.id), Run: e.runOf(ent),
		Fields: append([]string{}, ep.fields...), Revision: r.profile.revision, Timeline: around.timeline(ep),
	}
	if ep.explained {
		finding.SupersededAt = instant(ep.superseded)
	}
	return finding
}

// traceOf returns the trace of the request that was served, and marks an episode's first such request with a span.
func (e *Engine) traceOf(r *read, finding *api.Finding) string {
	if r.details == nil || r.details.traceparent == "" {
		return ""
	}
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": r.details.traceparent})
	request := trace.SpanContextFromContext(ctx)
	if !request.IsValid() {
		return ""
	}
	if r.episode.finding.TraceID == "" {
		r.episode.finding.TraceID = request.TraceID().String()
		_, span := e.opts.Tracer.Start(ctx, "judge.finding", trace.WithAttributes(
			attribute.String("shadowd.finding", finding.ID), attribute.String("shadowd.namespace", finding.Namespace),
			attribute.String("shadowd.mode", string(finding.Mode)), attribute.String("shadowd.verdict", string(finding.Verdict)),
			attribute.String("shadowd.cause", string(finding.Cause)), attribute.Float64("shadowd.age_seconds", finding.AgeSeconds),
		))
		span.End()
	}
	return request.TraceID().String()
}
