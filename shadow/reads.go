package shadow

import (
	"bytes"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

const (
	maxKeptText    = 4 << 10
	maxKeptDetails = 64 << 20
)

// read is a value that waits for its verdict.
type read struct {
	entity   *entity
	origin   *origin
	profile  *profile
	mode     api.Mode
	from, to Micros
	value    projection.Digest
	details  *details
	reply    *reply // for a read that we made ourselves
	*inquiry
	earlier *read // in its job

	// wasServed marks an audit of a hit that the app really served.
	wasServed bool
	differs   bool // known to differ from the source
	suspect   bool // counted in Pending
}

// inquiry is what a read needs once it is more than a plain match.
type inquiry struct {
	// For a shadow hit, fetched is the value that the app read from the source instead.
	fetched projection.Digest
	filled  fill

	probes  int
	assumed bool   // wrong, given that its document was missing between two probes
	deleted Micros // just before those probes, or zero
	fields  []string
	grant   grant
	access  api.Access
	episode *episode
	heldAt  Micros
}

func newRead(ent *entity, mode api.Mode, event *queued) *read {
	return &read{
		entity: ent, origin: event.origin, profile: event.origin.profile, mode: mode,
		from: event.at, to: event.end(), value: event.value, details: event.details,
	}
}

func (r *read) openInquiry() {
	switch {
	case r.inquiry != nil:
	case r.isOwn():
		r.inquiry = &inquiry{filled: r.reply.filled}
	default:
		r.inquiry = new(inquiry)
	}
}

func (r *read) isOwn() bool { return r.reply != nil }

func (r *read) isFair() bool { return r.mode == api.ModeShadow || r.mode == api.ModeLive }

// details only serve to describe a read that proves wrong. They are nil for most.
type details struct {
	text        []byte
	traceparent string
}

// newDetails keeps a small value that has fields to name or may grant access.
func newDetails(ns *namespace, text, traceparent []byte) *details {
	if len(text) > maxKeptText || (ns.Allows == "" && !bytes.HasPrefix(text, []byte("{"))) {
		text = nil
	}
	if len(text)+len(traceparent) == 0 {
		return nil
	}
	return &details{bytes.Clone(text), string(traceparent)}
}

func (d *details) withoutText() *details {
	if d == nil {
		return nil
	}
	return &details{traceparent: d.traceparent}
}

func (d *details) bytes() int {
	if d == nil {
		return 0
	}
	return len(d.text) + len(d.traceparent)
}
