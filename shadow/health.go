package shadow

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// health logs when a dependency stops and starts working, rather than each failure.
type health struct {
	name    string
	log     *slog.Logger
	failing atomic.Bool
}

// call runs one request for some items inside a span, and notes how it went.
func (e *Engine) call(ctx context.Context, h *health, span string, items int, request func(context.Context) error) error {
	ctx, active := e.opts.Tracer.Start(ctx, span, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.Int("shadowd.items", items)))
	defer active.End()
	err := request(ctx)
	if err != nil {
		active.SetStatus(codes.Error, h.name+" failed")
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
	case err != nil && !h.failing.Swap(true):
		h.log.Error("the "+h.name+" is failing", "error", err)
	case err == nil && h.failing.Swap(false):
		h.log.Info("the " + h.name + " works again")
	}
	return err
}
