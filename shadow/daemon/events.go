package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/otel/attribute"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/internal/metrics"
	"github.com/shadowd/shadowd/shadow/recording"
)

const (
	// maxBodiesInFlight bounds the memory of all the requests that are being read.
	maxBodiesInFlight = 4 * api.MaxBodyBytes
	readTimeout       = 15 * time.Second
	queueTimeout      = 3 * time.Second
)

var (
	errTooLarge = fmt.Errorf("the body is larger than %d bytes, once decompressed; send smaller batches", api.MaxBodyBytes)
	errEncoding = errors.New("the Content-Encoding must be gzip, or absent")
	errNoLease  = errors.New("this daemon has no lease yet; send this again shortly")
)

func (d *Daemon) serveEvents(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	ctx, span := d.tracer.Start(r.Context(), "ingest")
	defer span.End()
	body, reserved, err := d.readBody(w, r)
	defer d.bodies.Release(reserved)
	if err != nil {
		writeError(w, bodyStatus(err), "read the body: "+err.Error())
		return
	}
	reply, err := d.ingest(ctx, body, arrived)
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

func bodyStatus(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge, errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	case errors.Is(err, shadow.ErrFull):
		return http.StatusTooManyRequests
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	}
	return http.StatusBadRequest
}

// ingest takes a whole batch, or with an error none of it.
func (d *Daemon) ingest(ctx context.Context, body []byte, arrived time.Time) (api.IngestReply, error) {
	d.swapping.RLock()
	defer d.swapping.RUnlock()
	s := d.setup()
	batch := s.parser.Parse(body, arrived)
	reply := api.IngestReply{Accepted: len(batch.Events), Rejected: batch.Rejected, Errors: batch.Errors}
	var record recording.Record
	if d.opts.Recording != nil {
		record = d.opts.Recording.Encode(batch)
	}
	switch err := d.queue(ctx, s, batch); {
	case errors.Is(err, shadow.ErrRepeat):
		reply.Accepted, reply.Duplicates = 0, reply.Accepted
	case err != nil:
		d.metrics.CountEvents(metrics.Refused, reply.Accepted+reply.Rejected)
		return api.IngestReply{}, err
	case d.opts.Recording != nil:
		_ = d.opts.Recording.Append(record) // the next Flush reports a failure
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

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// readBody reserves memory as the body arrives, so that a slow or endless one holds little. The caller releases it.
func (d *Daemon) readBody(w http.ResponseWriter, r *http.Request) (body []byte, reserved int64, err error) {
	const firstReservation = 1 << 20
	if r.ContentLength > api.MaxBodyBytes {
		return nil, 0, errTooLarge
	}
	var source io.Reader = http.MaxBytesReader(w, r.Body, api.MaxBodyBytes)
	expected := max(r.ContentLength, 0)
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip":
		unzipped := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(unzipped)
		if err := unzipped.Reset(source); err != nil {
			return nil, 0, err
		}
		source, expected = unzipped, 8*expected
	default:
		return nil, 0, errEncoding
	}
	for size := min(expected+1, firstReservation); ; size = min(4*size+512, api.MaxBodyBytes+1) {
		if reserved <= expected && expected < size {
			size = expected + 1
		}
		if !d.bodies.TryAcquire(size - reserved) {
			return nil, reserved, shadow.ErrFull
		}
		body, reserved = append(make([]byte, 0, size), body...), size
		for err == nil && len(body) < cap(body) {
			var n int
			n, err = source.Read(body[len(body):cap(body)])
			body = body[:len(body)+n]
		}
		switch {
		case len(body) > api.MaxBodyBytes:
			return nil, reserved, errTooLarge
		case errors.Is(err, io.EOF):
			return body, reserved, nil
		case err != nil:
			return nil, reserved, err
		}
	}
}
