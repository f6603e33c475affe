package daemon

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/pprof"

	"github.com/shadowd/shadowd/shadow/api"
)

type route struct {
	pattern string
	needs   right
	serve   http.HandlerFunc
}

// routes is the whole API. docs/openapi.yaml describes it, and a test holds the two together.
func (d *Daemon) routes() []route {
	routes := []route{
		{"POST /v1/events", canWrite, d.serveEvents},
		{"POST /v1/check", canWrite, d.serveCheck},
		{"POST /v1/checks", canWrite, d.serveChecks},
		{"GET /v1/findings", canRead, d.serveFindings},
		{"GET /v1/gates", canRead, d.serveGates},
		{"GET /v1/gates/{stage}", canRead, d.serveGate},
		{"POST /v1/gates/{stage}/reset", canWrite, d.serveReset},
		{"GET /v1/report", canRead, d.serveReport},
		{"GET /v1/namespaces", canRead, d.serveNamespaces},
		{"GET /v1/namespaces/{namespace}/serving", canRead, d.serveServing},
		// Flagger sends no headers of ours, so these find their token in the body.
		{"POST /v1/hooks/flagger/confirm", anyone, d.flaggerHook(api.Pass)},
		{"POST /v1/hooks/flagger/rollback", anyone, d.flaggerHook(api.Fail)},
		{"GET /metrics", canRead, d.metrics.Handler().ServeHTTP},
		{"GET /-/ready", anyone, d.serveReady},
		{"GET /-/healthy", anyone, func(w http.ResponseWriter, _ *http.Request) {
			writeJSON(w, http.StatusOK, map[string]bool{"healthy": true})
		}},
		{"GET /{$}", canRead, d.serveStatusPage},
	}
	if d.app != nil {
		routes = append(routes, d.app.routes()...)
	}
	if d.opts.Profiling {
		routes = append(routes, route{"GET /debug/pprof/", canWrite, pprof.Index}, route{"GET /debug/pprof/profile", canWrite, pprof.Profile})
	}
	return routes
}

func (d *Daemon) handler() http.Handler {
	mux := http.NewServeMux()
	for _, rt := range d.routes() {
		mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) {
			if d.allow(w, tokenOf(r), rt.needs) {
				rt.serve(w, r)
			}
		})
	}
	return d.refuseOtherSites(mux)
}

// writeJSON encodes before it answers, since Argo Rollouts takes an empty 200 for a pass.
func writeJSON(w http.ResponseWriter, status int, body any) {
	text, err := json.Marshal(body)
	if err != nil {
		writeError(w, http.StatusInternalServerError, "encode the reply: "+err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n'))
}

func writeError(w http.ResponseWriter, status int, message string) {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, api.Error{Error: message})
}

// readJSON answers the request itself if the body isn't like example. The decoder's own errors could quote an id.
func readJSON(w http.ResponseWriter, r *http.Request, into any, example string) bool {
	const limit = 2 << 20
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		writeError(w, http.StatusRequestEntityTooLarge, "the body is larger than 2 MiB")
		return false
	}
	if err != nil || json.Unmarshal(text, into) != nil {
		writeError(w, http.StatusBadRequest, "the body must be JSON like "+example)
		return false
	}
	return true
}
