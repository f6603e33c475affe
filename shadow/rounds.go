package shadow

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/sync/errgroup"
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
				return e.call(ctx, &e.sourceHealth, "source.read", len(chunk), func(ctx context.Context) error { return e.newSourceCall(chunk).read(ctx) })
			})
		}
	}
	_ = calls.Wait() // each hearing knows whether it was answered
}
