package daemon

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
)

const defaultFindings = 1000

func (d *Daemon) serveFindings(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultFindings)))
	if err != nil || limit < 1 {
		writeError(w, http.StatusBadRequest, "limit must be a whole number, from 1")
		return
	}
	fits := func(name, value string) bool { return !query.Has(name) || query.Get(name) == value }
	var reply api.Findings
	d.withBook(r.Context(), func(book *gate.Book, trouble error) {
		reply.Findings = book.Findings(limit, func(f *api.Finding) bool {
			return fits("id", f.ID) && fits("namespace", f.Namespace) && fits("mode", string(f.Mode)) && fits("cause", string(f.Cause)) &&
				fits("entity", f.Entity) && fits("run", f.Run)
		})
		if trouble != nil {
			reply.Warning = "newer findings may be missing: " + trouble.Error()
		}
	})
	writeJSON(w, http.StatusOK, reply)
}

func (d *Daemon) serveNamespaces(w http.ResponseWriter, _ *http.Request) {
	s := d.setup()
	reply := api.Namespaces{GlobalVersion: s.Live.GlobalVersion, TestPrefix: s.TestPrefix, ToleranceSeconds: s.Verify.Tolerance.Seconds()}
	for _, ns := range s.Namespaces {
		reply.Namespaces = append(reply.Namespaces, api.Namespace{Name: ns.Name, Policy: api.Policy{TTL: ns.TTL.Seconds(), Version: ns.Version}, Critical: ns.Critical()})
	}
	writeJSON(w, http.StatusOK, reply)
}

func (d *Daemon) serveServing(w http.ResponseWriter, r *http.Request) {
	s, name := d.setup(), r.PathValue("namespace")
	if s.Namespace(name) == nil {
		writeError(w, http.StatusNotFound, "no such namespace is configured")
		return
	}
	var serving api.Serving
	var trouble error
	d.withBook(r.Context(), func(book *gate.Book, err error) { serving, trouble = s.Plan.Serving(book, name, time.Now()), err })
	if trouble != nil {
		writeError(w, http.StatusServiceUnavailable, trouble.Error())
		return
	}
	writeJSON(w, http.StatusOK, serving)
}

// report answers the request itself if it returns false.
func (d *Daemon) report(w http.ResponseWriter, r *http.Request) (rollout reports.Rollout, ok bool) {
	run, ok := runOf(w, r)
	if ok {
		d.decide(r.Context(), run, func(s *setup, book *gate.Book, gates api.Gates) {
			rollout = reports.NewRollout(s.Plan, book, reports.Input{Gates: gates, Namespaces: s.Namespaces, Run: run, Now: time.Now(), ReadPrice: s.Source.ReadPrice})
		})
	}
	return rollout, ok
}

func (d *Daemon) serveReport(w http.ResponseWriter, r *http.Request) {
	if rollout, ok := d.report(w, r); ok {
		writeJSON(w, http.StatusOK, rollout)
	}
}

func (d *Daemon) serveStatusPage(w http.ResponseWriter, r *http.Request) {
	rollout, ok := d.report(w, r)
	if !ok {
		return
	}
	page := rollout.Page()
	page.Refresh = 5 * time.Second
	var html bytes.Buffer
	if err := page.HTML(&html); err != nil {
		writeError(w, http.StatusInternalServerError, "draw the page: "+err.Error())
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", reports.ContentSecurityPolicy)
	w.Header().Set("Cache-Control", "no-store")
	_, _ = html.WriteTo(w)
}
