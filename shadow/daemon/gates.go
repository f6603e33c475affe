package daemon

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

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
		pause(ctx, commitInterval+leaseInterval) // until the other replicas have saved what they hold of the run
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

// gate answers the request itself if there is no such stage.
func (d *Daemon) gate(w http.ResponseWriter, r *http.Request, stage, run string) (api.Gate, bool) {
	gates := d.gates(r.Context(), run).Gates
	i := slices.IndexFunc(gates, func(g api.Gate) bool { return g.Stage == stage })
	if i < 0 {
		d.writeUnknownStage(w)
		return api.Gate{}, false
	}
	return gates[i], true
}

func (d *Daemon) writeUnknownStage(w http.ResponseWriter) {
	var names []string
	for _, stage := range d.setup().Stages {
		names = append(names, stage.Name)
	}
	writeError(w, http.StatusNotFound, "no such stage; those configured are: "+strings.Join(names, ", "))
}

// runOf answers the request itself if it names a run that can't exist. An empty
// name is refused too: an unset variable in a script must not select real traffic.
func runOf(w http.ResponseWriter, r *http.Request) (run string, ok bool) {
	query := r.URL.Query()
	if run = query.Get("run"); query.Has("run") && (run == "" || strings.Contains(run, "/")) {
		writeError(w, http.StatusBadRequest, "run must name a test run, without a slash")
		return "", false
	}
	return run, true
}

func (d *Daemon) serveGates(w http.ResponseWriter, r *http.Request) {
	if run, ok := runOf(w, r); ok {
		writeJSON(w, http.StatusOK, d.gates(r.Context(), run))
	}
}

func (d *Daemon) serveGate(w http.ResponseWriter, r *http.Request) {
	if run, ok := runOf(w, r); ok {
		if g, ok := d.gate(w, r, r.PathValue("stage"), run); ok {
			writeJSON(w, http.StatusOK, g)
		}
	}
}

func (d *Daemon) serveReset(w http.ResponseWriter, r *http.Request) {
	var request api.ResetRequest
	plan := d.setup().Plan
	stage := plan.Stage(r.PathValue("stage"))
	if stage == nil {
		d.writeUnknownStage(w)
		return
	}
	if !readJSON(w, r, &request, `{"reason": "fixed the writer"}`) {
		return
	}
	var refusal, trouble error
	d.withBook(r.Context(), func(book *gate.Book, err error) {
		refusal, trouble = plan.Reset(book, stage, request.Reason, time.Now()), err
	})
	switch {
	case refusal != nil:
		writeError(w, http.StatusBadRequest, refusal.Error())
	case trouble != nil:
		writeError(w, http.StatusServiceUnavailable, "the reset may not have been saved: "+trouble.Error())
	default:
		d.log.Warn("the evidence of a stage was reset", "stage", stage.Name, "reason", request.Reason)
		d.serveGate(w, r)
	}
}

// flaggerHook succeeds only for one verdict: pass for a confirm hook, and fail for the
// rollback hook, where success means roll back. It refuses with a 4xx, whose body Flagger shows.
func (d *Daemon) flaggerHook(wanted api.Decision) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Metadata struct{ Stage, Token string }
		}
		if !readJSON(w, r, &call, `{"metadata": {"stage": "…", "token": "…"}}`) || !d.allow(w, call.Metadata.Token, canRead) {
			return
		}
		if g, ok := d.gate(w, r, call.Metadata.Stage, ""); ok && g.Verdict == wanted {
			writeJSON(w, http.StatusOK, g)
		} else if ok {
			writeError(w, http.StatusPreconditionFailed, g.Summary)
		}
	}
}
