package shadow

import (
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

const firstControlReads = 100

// controlSample picks the reads whose value, which the app fetched itself, is checked against our own projection.
type controlSample struct {
	taken  int
	credit float64
}

// controlSample keeps test runs from using up the first reads of real traffic.
func (ns *namespace) controlSample(run string) *controlSample {
	if run == "" {
		return &ns.realControls
	}
	return &ns.testControls
}

func (s *controlSample) takes(rate float64, value projection.Digest) bool {
	s.credit += rate
	if rate == 0 || (s.taken >= firstControlReads && s.credit < 1) || !value.Comparable() {
		return false
	}
	s.taken, s.credit = s.taken+1, max(0, s.credit-1)
	return true
}

func (e *Engine) submitControl(ent *entity, event *queued) {
	if event.control {
		e.submit(newRead(ent, api.ModeControl, event), ordinary)
	}
}
