package shadow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shadowd/shadowd/shadow/projection"
)

// sourceCall reads the documents of some hearings that share a mask and an instant.
type sourceCall struct {
	engine     *Engine
	hearings   []*hearing
	set        namespaceSet
	namespaces []*namespace
	probe      Micros

	// Replies come in any order, long after the hearings have left the processor's caches.
	// So all that a reply needs is packed here: the claims of hearing i begin at firstClaim[i].
	claims     []claim
	firstClaim []int32
	digests    []projection.Digest
}

// claim is that a value was true at some time of a read.
type claim struct {
	ns       *namespace
	value    projection.Digest
	from, to Micros
}

func (e *Engine) newSourceCall(alike []*hearing) *sourceCall {
	c := &sourceCall{
		engine: e, hearings: alike, set: alike[0].namespaces, probe: alike[0].probe,
		claims: make([]claim, 0, len(alike)), firstClaim: make([]int32, len(alike)+1),
	}
	for _, ns := range e.namespaces {
		if c.set&(1<<ns.index) != 0 {
			c.namespaces = append(c.namespaces, ns)
		}
	}
	c.digests = make([]projection.Digest, len(alike)*len(c.namespaces))
	for i, h := range alike {
		if len(h.facts) == 0 {
			for _, r := range h.undecided {
				c.claims = append(c.claims, claim{r.entity.ns, r.value, r.from, r.to})
			}
		}
		c.firstClaim[i+1] = int32(len(c.claims))
	}
	return c
}

func (c *sourceCall) read(ctx context.Context) error {
	e, paths := c.engine, make([]string, len(c.hearings))
	for i, h := range c.hearings {
		paths[i] = c.namespaces[0].Path(h.doc.id)
	}
	var projections []*projection.Namespace
	for _, ns := range c.namespaces {
		projections = append(projections, ns.Namespace)
	}
	var at time.Time
	if c.probe != 0 {
		at = time.UnixMicro(c.probe)
	}
	sent := e.now()
	err := e.opts.History.Read(ctx, paths, projection.Mask(projections...), at, c.found)
	received := e.now()
	for _, h := range c.hearings {
		h.took = received - sent
		h.skewed = h.answered && c.probe == 0 && (h.answer.to < sent-e.clockSlack || h.answer.to > received+e.clockSlack)
	}
	return err
}

// found keeps a document's fields only if they may be needed to describe a mismatch.
func (c *sourceCall) found(i int, doc Document) {
	f := fact{
		from: doc.Updated, to: cmp.Or(c.probe, doc.Read), missing: !doc.Exists,
		namespaces: c.set, digests: c.digests[i*len(c.namespaces):][:len(c.namespaces)],
	}
	if f.missing {
		f.from = f.to
	}
	for n, ns := range c.namespaces {
		f.digests[n] = ns.Digest(doc.Fields)
	}
	if claims := c.claims[c.firstClaim[i]:c.firstClaim[i+1]]; len(claims) == 0 || slices.ContainsFunc(claims, f.leavesOpen) {
		f.fields = cloneValue(doc.Fields).(map[string]any)
	}
	c.hearings[i].answer, c.hearings[i].answered = f, true
}

func (f *fact) leavesOpen(c claim) bool {
	return f.digest(c.ns) != c.value || c.to < f.from || c.from > f.to
}
