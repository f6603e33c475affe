package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/gate/state"
)

const (
	// gateInterval is how often gates are decided unasked, which records passes and updates the metrics.
	gateInterval = 5 * time.Second
	// stateTimeout, after Prometheus has had its time, stays within the ten seconds that Flagger waits.
	stateTimeout = 4 * time.Second
	// maxStreamLag is longer than any read waits for its verdict.
	maxStreamLag = 5 * time.Minute
)

// withBook saves this daemon's latest evidence, and lets use read and edit the book.
// If Redis can't be reached, use gets the book as it was last seen, with the reason.
func (d *Daemon) withBook(ctx context.Context, use func(book *gate.Book, trouble error)) {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	var err error
	for _, p := range d.pipelines() {
		if flushErr := p.flush(ctx); !errors.Is(flushErr, gate.ErrNotOwner) && err == nil {
			err = flushErr
		}
	}
	if err == nil {
		err = d.checkStreamLag(ctx)
	}
	if err == nil {
		err = d.book.Update(ctx, state.Once{}, func(book *gate.Book) error {
			use(book, nil)
			return nil
		})
	}
	if err != nil {
		d.book.Peek(func(book *gate.Book) { use(book, err) })
	}
}

func (d *Daemon) checkStreamLag(ctx context.Context) error {
	oldest, err := d.streams.Oldest(ctx, 0, d.setup().State.Partitions)
	if err == nil && !oldest.IsZero() && time.Since(oldest) > maxStreamLag {
		return errors.New("a partition is more than five minutes behind")
	}
	return err
}

// decide evaluates every stage, and lets use see the same book.
func (d *Daemon) decide(ctx context.Context, run string, use func(*setup, *gate.Book, api.Gates)) {
	s := d.setup()
	at := gate.Moment{Run: run, Answers: d.answers.of(ctx, s.Config)}
	if run != "" && s.State.Partitions > 0 {
		wait.For(ctx, commitInterval+leaseInterval) // until the other replicas have saved what they hold of the run
	}
	d.withBook(ctx, func(book *gate.Book, trouble error) {
		if at.Now, at.Trouble = time.Now(), ""; trouble != nil {
			at.Trouble = "the evidence is not up to date: " + trouble.Error()
		}
		gates := s.Plan.Evaluate(book, at)
		if run == "" && ctx.Err() == nil {
			d.metrics.SetGates(gates.Gates)
		}
		use(s, book, gates)
	})
}

func (d *Daemon) gates(ctx context.Context, run string) (all api.Gates) {
	d.decide(ctx, run, func(_ *setup, _ *gate.Book, gates api.Gates) { all = gates })
	return all
}
