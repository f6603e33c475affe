package daemon

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/internal/streams"
)

const (
	checkTimeout = 8 * time.Second
	checkExample = `{"namespace": "user_language", "id": "uid_123"}`
)

// pipelineFor returns the pipeline that owns an entity, or else any that runs here, or nil.
func (d *Daemon) pipelineFor(id string) *pipeline {
	d.mu.Lock()
	defer d.mu.Unlock()
	first := streams.Partition(id, len(d.tenures))
	for i := range d.tenures {
		if t := d.tenures[(first+i)%len(d.tenures)]; t != nil && !t.retiring {
			return t.pipeline
		}
	}
	return nil
}

func (d *Daemon) serveCheck(w http.ResponseWriter, r *http.Request) {
	var request api.CheckRequest
	if !readJSON(w, r, &request, checkExample) {
		return
	}
	if replies := d.check(w, r, []api.CheckRequest{request}); replies != nil {
		writeJSON(w, http.StatusOK, replies[0])
	}
}

func (d *Daemon) serveChecks(w http.ResponseWriter, r *http.Request) {
	var requests []api.CheckRequest
	if !readJSON(w, r, &requests, "["+checkExample+"]") {
		return
	}
	if len(requests) == 0 || len(requests) > api.MaxChecks {
		writeError(w, http.StatusBadRequest, fmt.Sprintf("send from 1 to %d checks", api.MaxChecks))
	} else if replies := d.check(w, r, requests); replies != nil {
		writeJSON(w, http.StatusOK, replies)
	}
}

// check answers the request itself if it returns nil.
func (d *Daemon) check(w http.ResponseWriter, r *http.Request, requests []api.CheckRequest) []api.CheckReply {
	p := d.pipelineFor(requests[0].ID)
	if p == nil {
		writeError(w, http.StatusServiceUnavailable, errNoLease.Error())
		return nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	replies, err := p.engine.Check(ctx, requests)
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
	}
	return replies
}
