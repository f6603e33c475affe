package daemon

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/internal/metrics"
)

const queueTimeout = 3 * time.Second

var errNoLease = errors.New("this daemon has no lease yet; send this again shortly")

func (d *Daemon) serveEvents(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	ctx, span := d.tracer.Start(r.Context(), "ingest")
	defer span.End()
	body := newBody(d.bodies)
	defer body.release()
	if err := body.read(w, r); err != nil {
		writeError(w, bodyStatus(err), "read the body: "+err.Error())
		return
	}
	reply, err := d.ingest(ctx, body.text, arrived)
	if span.IsRecording() {
		span.SetAttributes(attribute.Int("shadowd.accepted", reply.Accepted), attribute.Int("shadowd.rejected", reply.Rejected))
	}
	switch {
	case err == nil:
		writeJSON(w, http.StatusAccepted, reply)
	case errors.Is(err, shadow.ErrFull), errors.Is(err, shadow.ErrTooManySenders):
		writeError(w, http.StatusTooManyRequests, err.Error())
	default:
		writeError(w, http.StatusServiceUnavailable, err.Error())
	}
}

// ingest takes a whole batch, or with an error none of it.
func (d *Daemon) ingest(ctx context.Context, body []byte, arrived time.Time) (api.IngestReply, error) {
	d.swapping.RLock()
	defer d.swapping.RUnlock()
	s := d.setup()
	batch := s.parser.Parse(body, arrived)
	defer batch.Release()
	reply := api.IngestReply{Accepted: len(batch.Events), Rejected: batch.Rejected, Errors: batch.Errors}
	switch err := d.queue(ctx, s, batch); {
	case errors.Is(err, shadow.ErrRepeat):
		reply.Accepted, reply.Duplicates = 0, reply.Accepted
	case err != nil:
		d.metrics.CountEvents(metrics.Refused, reply.Accepted+reply.Rejected)
		return api.IngestReply{}, err
	case d.opts.Recording != nil:
		_ = d.opts.Recording.Append(batch) // the next Flush reports a failure
	}
	d.metrics.CountEvents(metrics.Accepted, reply.Accepted)
	d.metrics.CountEvents(metrics.Duplicate, reply.Duplicates)
	d.metrics.CountEvents(metrics.Rejected, reply.Rejected)
	return reply, nil
}

func (d *Daemon) queue(ctx context.Context, s *setup, batch *shadow.Batch) error {
	if s.State.Partitions == 0 {
		if p := d.pipelineFor(""); p != nil {
			return p.engine.Ingest(batch)
		}
		return errNoLease
	}
	if !d.joined.Load() {
		return errNoLease
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	return d.streams.Append(ctx, batch)
}
