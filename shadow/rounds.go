package shadow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/sync/errgroup"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

const (
	documentsPerCall = 200
	callsAtOnce      = 32
	jobsPerRound     = documentsPerCall * callsAtOnce
	sourceTimeout    = 5 * time.Second
	maxSourceTries   = 3
)

// Judge reads the source for the waiting reads, in rounds, until the budget or
// the due work runs out. Each round reads each document once. Calls must not overlap.
func (e *Engine) Judge(ctx context.Context) {
	for ctx.Err() == nil {
		e.mu.Lock()
		jobs := e.takeJobs(e.now(), jobsPerRound)
		e.mu.Unlock()
		if len(jobs) == 0 {
			return
		}
		roundCtx, span := e.opts.Tracer.Start(ctx, "judge")
		span.SetAttributes(attribute.Int("shadowd.documents", len(jobs)))
		e.fetch(roundCtx, jobs)
		e.mu.Lock()
		now := e.now()
		for _, j := range jobs {
			e.resume(j, now)
		}
		e.releaseHeld(now)
		e.mu.Unlock()
		span.End()
	}
}

// fetch makes one call for the documents that share a mask and an instant.
func (e *Engine) fetch(ctx context.Context, jobs []*job) {
	type callKey struct {
		namespaces namespaceSet
		at         Micros
	}
	alike := map[callKey][]*job{}
	for _, j := range jobs {
		key := callKey{j.namespaces, j.probe}
		alike[key] = append(alike[key], j)
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for _, group := range alike {
		for chunk := range slices.Chunk(group, documentsPerCall) {
			calls.Go(func() error {
				return e.call(ctx, &e.sourceHealth, "source.read", len(chunk), func(ctx context.Context) error { return e.readSource(ctx, chunk) })
			})
		}
	}
	_ = calls.Wait() // each job knows whether it was answered
}

func (e *Engine) readSource(ctx context.Context, jobs []*job) error {
	var namespaces []*namespace
	var projections []*projection.Namespace
	for _, ns := range e.namespaces {
		if jobs[0].namespaces&(1<<ns.index) != 0 {
			namespaces, projections = append(namespaces, ns), append(projections, ns.Namespace)
		}
	}
	paths := make([]string, len(jobs))
	for i, j := range jobs {
		paths[i] = j.home.Path(j.id)
	}
	var at time.Time
	if jobs[0].probe != 0 {
		at = time.UnixMicro(jobs[0].probe)
	}
	answers, digests := make(timeline, len(jobs)), make([]projection.Digest, len(jobs)*len(namespaces))
	sent := e.now()
	err := e.opts.History.Read(ctx, paths, projection.Mask(projections...), at, func(i int, doc Document) {
		j, f := jobs[i], &answers[i]
		*f = fact{doc.Updated, cmp.Or(j.probe, doc.Read), !doc.Exists, nil, j.namespaces, digests[i*len(namespaces):][:len(namespaces)]}
		if f.missing {
			f.from = f.to
		}
		for n, ns := range namespaces {
			f.digests[n] = ns.Digest(doc.Fields)
		}
		if j.answer = answers[i : i+1 : i+1]; !j.isSettledBy(f) {
			f.fields = cloneValue(doc.Fields).(map[string]any)
		}
	})
	received := e.now()
	for _, j := range jobs {
		j.took = received - sent
		j.skewed = j.answer != nil && j.probe == 0 && (j.answer[0].to < sent-e.clockSlack() || j.answer[0].to > received+e.clockSlack())
	}
	return err
}

// isSettledBy reports that a first answer makes a match of every read.
func (j *job) isSettledBy(f *fact) bool {
	return len(j.facts) == 0 && !slices.ContainsFunc(j.undecided, func(r *read) bool {
		return f.digest(r.entity.ns) != r.value || r.to < f.from || r.from > f.to
	})
}

// resume takes a job as far as its timeline allows, and queues it again if that isn't to the end.
func (e *Engine) resume(j *job, now Micros) {
	if j.answer == nil {
		e.tally.SourceErrors++
		if j.failures++; j.failures >= maxSourceTries || slices.ContainsFunc(j.undecided, (*read).isOwn) {
			e.abandonJob(j, "the source did not answer")
			return
		}
		j.notBefore = now + Micros(j.failures)*second
		e.jobs.resumed = append(e.jobs.resumed, j)
		return
	}
	e.takeAnswer(j)
	probe := e.decideAll(j)
	if probe == 0 {
		probe = e.explainAll(j, now)
	}
	switch j.probe = probe; probe {
	case 0:
		return
	case readAgain:
		j.rereads++
		j.probe, j.notBefore = 0, now+j.undecided[0].to+e.tolerance-j.facts.horizon()
	}
	e.jobs.resumed = append(e.jobs.resumed, j)
}

func (e *Engine) takeAnswer(j *job) {
	e.tally.SourceReads++
	isFirst := len(j.facts) == 0
	if isFirst && j.undecided[0].mode == api.ModeLive {
		e.budget.sampleReads++
	} else {
		e.budget.otherReads++
	}
	if j.skewed {
		e.tally.ClockDisagreements++
	}
	answer := &j.answer[0]
	if isFirst {
		j.facts = j.answer
	} else {
		j.facts.add(*answer)
	}
	j.answer, j.clockDiffers = nil, j.clockDiffers || j.skewed
	if !isFirst {
		return
	}
	// Later reads go first, since a reply also proves the time before its read_time.
	slices.Reverse(j.undecided)
	slices.SortStableFunc(j.undecided, func(a, b *read) int { return cmp.Compare(b.to, a.to) })
	for _, r := range j.undecided {
		ns := r.entity.ns
		if live := r.entity.live; live != nil && !j.skewed {
			live.proof.value, live.proof.from, live.proof.to = answer.digest(ns), answer.from, answer.to
		}
		if r.isOwn() {
			r.reply.truth, r.reply.SourceSeconds = answer, toSeconds(j.took)
		}
	}
}

func (e *Engine) decideAll(j *job) (probe Micros) {
	for ; len(j.undecided) > 0; j.undecided = j.undecided[1:] {
		r := j.undecided[0]
		if r.isOwn() && r.reply.Result != api.ResultHit {
			e.finish(r) // a miss only wanted the value
			continue
		}
		verdict, probe := e.decide(j, r)
		switch {
		case probe != 0:
			r.probes++
			return probe
		case verdict != "":
			e.settleRead(r, verdict)
		default:
			r.probes = 0
			e.markSuspect(r)
			j.wrong = append(j.wrong, r)
		}
	}
	return 0
}

// explainAll takes the earliest read first, so that its episode serves the rest.
func (e *Engine) explainAll(j *job, now Micros) (probe Micros) {
	for ; len(j.wrong) > 0; j.wrong = j.wrong[:len(j.wrong)-1] {
		r := j.wrong[len(j.wrong)-1]
		if r.episode, probe = e.explain(j, r); probe != 0 {
			r.probes++
			return probe
		}
		if r.episode == nil {
			e.settleRead(r, api.Unverified)
			continue
		}
		r.episode.wrongThrough = max(r.episode.wrongThrough, min(r.to+e.tolerance, j.facts.horizon()))
		r.access, r.heldAt = j.accessOf(r, r.episode.grant), now
		e.track(r.entity, now)
		e.held = append(e.held, r)
	}
	return 0
}
