package shadow

import (
	"math"

	"github.com/shadowd/shadowd/shadow/api"
)

// profile is how a sender is configured.
type profile struct {
	revision      string
	weight        int64 // thousandths of a read that each sampled one stands for
	globalVersion int
	policies      []api.Policy // by namespace, or nil
}

const unsampledWeight = 1000

var faceValue = &profile{weight: unsampledWeight}

func sampleWeight(rate float64) int64 {
	if rate <= 0 {
		return unsampledWeight
	}
	return int64(math.Round(unsampledWeight / max(rate, 1e-6)))
}

// version names the key that an instance reads and invalidates. Zero is unknown.
type version struct{ global, policy int32 }

func (v version) differs(other version) bool {
	differ := func(a, b int32) bool { return a != 0 && b != 0 && a != b }
	return differ(v.global, other.global) || differ(v.policy, other.policy)
}

func (p *profile) policy(ns *namespace) api.Policy {
	if p.policies == nil {
		return api.Policy{}
	}
	return p.policies[ns.index]
}

func (p *profile) version(ns *namespace) version {
	return version{int32(p.globalVersion), int32(p.policy(ns).Version)}
}

func (e *Engine) newProfile(line *api.Sender) *profile {
	p := &profile{revision: line.Revision, weight: sampleWeight(line.SampleRate), globalVersion: line.GlobalVersion}
	if len(line.Policies) > 0 {
		p.policies = make([]api.Policy, len(e.namespaces))
		for i, ns := range e.namespaces {
			p.policies[i] = line.Policies[ns.Name]
		}
	}
	return p
}

// policyDiffers reports that a sender's cache is not the one that we are configured to judge.
func (e *Engine) policyDiffers(p *profile, ns *namespace) bool {
	ttl := p.policy(ns).TTL
	return (ttl != 0 && toMicros(ttl) != ns.ttl) || p.version(ns).differs(e.ownVersion(ns))
}

func (e *Engine) ownVersion(ns *namespace) version {
	return version{int32(e.opts.GlobalVersion), int32(ns.Version)}
}
