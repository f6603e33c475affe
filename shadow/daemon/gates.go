package daemon

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
)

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
