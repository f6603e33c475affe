package daemon

import (
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

// sandboxApp plays the app's writer on the embedded stores. A daemon on real stores has none.
type sandboxApp struct {
	*Daemon
	source  *writer.Writer
	cache   store.Deleter
	changes sync.Map
}

func (d *Daemon) newSandboxApp() (*sandboxApp, error) {
	source, err := writer.Dial(d.opts.Sandbox.FirestoreAddr, sandbox.Project)
	if err != nil {
		return nil, err
	}
	cache, err := stores.Open(d.setup().Live.URL, store.Options{})
	if err != nil {
		return nil, err
	}
	d.closers = append(d.closers, source.Close, cache.Close)
	return &sandboxApp{Daemon: d, source: source, cache: cache.(store.Deleter)}, nil
}

func (app *sandboxApp) routes() []route {
	return []route{{"GET /sandbox", canWrite, app.serveAddresses}, {"POST /sandbox/change", canWrite, app.serveChange}}
}

func (app *sandboxApp) serveAddresses(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, api.Sandbox{RedisURL: app.opts.Sandbox.RedisURL, FirestoreAddr: app.opts.Sandbox.FirestoreAddr, Project: sandbox.Project})
}

func (app *sandboxApp) serveChange(w http.ResponseWriter, r *http.Request) {
	request, s := api.ChangeRequest{Invalidate: true}, app.setup()
	if !readJSON(w, r, &request, `{"namespace": "user_language", "id": "loadtest-run-1", "invalidate": true}`) {
		return
	}
	ns := s.Namespace(request.Namespace)
	if ns == nil || api.CheckID(request.ID) != nil || api.TestRun(s.TestPrefix, request.ID) == "" {
		writeError(w, http.StatusBadRequest, "name a configured namespace and a test entity, whose id begins with "+s.TestPrefix)
		return
	}
	documents, err := s.documents()
	var write loadgen.Write
	if err == nil {
		write, err = documents.Change(ns.Name, app.nextValue(ns.Name, request.ID))
	}
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	reply := api.ChangeReply{Changed: write.Changes}
	if reply.CommitTime, err = app.source.Update(r.Context(), ns.Path(request.ID), write.Fields); err == nil && request.Invalidate {
		err = app.invalidate(r, s, request.ID, write.Changes)
	}
	if err != nil {
		writeError(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	writeJSON(w, http.StatusOK, reply)
}

// nextValue counts each entity's changes apart, so that a projection with two values flips every time.
func (app *sandboxApp) nextValue(namespace, id string) int64 {
	counter, _ := app.changes.LoadOrStore([2]string{namespace, id}, new(atomic.Int64))
	return counter.(*atomic.Int64).Add(1)
}

func (app *sandboxApp) invalidate(r *http.Request, s *setup, id string, namespaces []string) error {
	var lines []byte
	for _, name := range namespaces {
		if err := app.cache.Delete(r.Context(), fscache.Key(s.Live.GlobalVersion, name, s.Namespace(name).Version, id)); err != nil {
			return err
		}
		line, _ := json.Marshal(api.Event{Op: api.OpInvalidate, Namespace: name, ID: id, At: float64(time.Now().UnixMicro()) / 1e6})
		lines = append(append(lines, line...), '\n')
	}
	_, err := app.ingest(r.Context(), lines, time.Now())
	return err
}
