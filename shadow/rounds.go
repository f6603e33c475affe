package shadow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/sync/errgroup"

	"github.com/shadowd/shadowd/shadow/projection"
)

const (
	documentsPerCall = 200
	callsAtOnce      = 32
	hearingsPerRound = documentsPerCall * callsAtOnce
	sourceTimeout    = 5 * time.Second
)

// Judge reads the source for the waiting reads, in rounds, until the budget or
// the due work runs out. Each round reads each document once. Calls must not overlap.
func (e *Engine) Judge(ctx context.Context) {
	for ctx.Err() == nil {
		e.mu.Lock()
		round := e.takeRound(e.now(), hearingsPerRound)
		e.mu.Unlock()
		if len(round) == 0 {
			return
		}
		roundCtx, span := e.opts.Tracer.Start(ctx, "judge")
		span.SetAttributes(attribute.Int("shadowd.documents", len(round)))
		e.fetch(roundCtx, round)
		e.mu.Lock()
		now := e.now()
		for _, h := range round {
			e.resume(h, now)
		}
		e.releaseHeld(now)
		e.mu.Unlock()
		span.End()
	}
}

// fetch makes one call for the documents that share a mask and an instant.
func (e *Engine) fetch(ctx context.Context, round []*hearing) {
	type callKey struct {
		namespaces namespaceSet
		at         Micros
	}
	alike := map[callKey][]*hearing{}
	for _, h := range round {
		key := callKey{h.namespaces, h.probe}
		alike[key] = append(alike[key], h)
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
	_ = calls.Wait() // each hearing knows whether it was answered
}

func (e *Engine) readSource(ctx context.Context, alike []*hearing) error {
	var namespaces []*namespace
	var projections []*projection.Namespace
	for _, ns := range e.namespaces {
		if alike[0].namespaces&(1<<ns.index) != 0 {
			namespaces, projections = append(namespaces, ns), append(projections, ns.Namespace)
		}
	}
	paths := make([]string, len(alike))
	for i, h := range alike {
		paths[i] = h.doc.table.home.Path(h.doc.id)
	}
	var at time.Time
	if alike[0].probe != 0 {
		at = time.UnixMicro(alike[0].probe)
	}
	digests := make([]projection.Digest, len(alike)*len(namespaces))
	sent := e.now()
	err := e.opts.History.Read(ctx, paths, projection.Mask(projections...), at, func(i int, doc Document) {
		h := alike[i]
		f := &h.answer
		*f = fact{doc.Updated, cmp.Or(h.probe, doc.Read), !doc.Exists, nil, h.namespaces, digests[i*len(namespaces):][:len(namespaces)]}
		if f.missing {
			f.from = f.to
		}
		for n, ns := range namespaces {
			f.digests[n] = ns.Digest(doc.Fields)
		}
		if h.answered = true; !h.isSettledByAnswer() {
			f.fields = cloneValue(doc.Fields).(map[string]any)
		}
	})
	received := e.now()
	for _, h := range alike {
		h.took = received - sent
		h.skewed = h.answered && h.probe == 0 && (h.answer.to < sent-e.clockSlack || h.answer.to > received+e.clockSlack)
	}
	return err
}
