package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

// Serving says who still reads the app's cache of a namespace.
func (p *Plan) Serving(b *Book, namespace string, now time.Time) api.Serving {
	live, off := p.Ledger(b, namespace, api.ModeLive, ""), p.Ledger(b, namespace, api.ModeShadow, "")
	serving := api.Serving{Namespace: namespace, Now: now.UTC(), LastHits: map[string]time.Time{}, LastCachedRead: live.LastEvent, LastUncachedRead: off.LastEvent}
	maps.Copy(serving.LastHits, live.Serving)
	return serving
}

// Rollback is how far turning a namespace's cache off has come.
type Rollback struct {
	Namespace string   `json:"namespace"`
	Off       bool     `json:"off"`
	Revisions []string `json:"serving_revisions"`
	// SafeToEnable is when the last entry will have expired. An instance with the cache off
	// doesn't invalidate, so turning it on before then would serve stale entries.
	SafeToEnable time.Time `json:"safe_to_enable,omitzero"`
	Message      string    `json:"message"`
}

// RollbackOf calls the cache off once reads have gone on without it for the time quiet. Silence proves nothing.
func RollbackOf(serving api.Serving, ttl, quiet time.Duration) Rollback {
	r := Rollback{Namespace: serving.Namespace, Revisions: []string{}}
	for revision, at := range serving.LastHits {
		if serving.Now.Sub(at) < quiet {
			r.Revisions = append(r.Revisions, cmp.Or(revision, "(no revision)"))
		}
	}
	slices.Sort(r.Revisions)
	switch {
	case len(r.Revisions) > 0:
		r.Message = "hits are still served by " + strings.Join(r.Revisions, ", ")
	case serving.LastCachedRead.IsZero() && serving.Now.Sub(serving.LastUncachedRead) >= quiet:
		r.Message = "no read has been mirrored in the last " + quiet.String() + ", so nothing shows that the cache is off"
	case serving.LastCachedRead.IsZero():
		r.Off, r.Message = true, "no read with the cache on is on record; if it was on, wait a TTL and a tenth before enabling it again"
	case serving.LastUncachedRead.Sub(serving.LastCachedRead) < quiet:
		r.Message = "no revision serves hits, but " + quiet.String() + " of reads with the cache off must be mirrored to be sure"
	default:
		r.Off, r.SafeToEnable = true, serving.LastCachedRead.Add(ttl+max(ttl/10, time.Second)+time.Second).Truncate(time.Second)
		r.Message = "the cache is off, and is safe to enable again from " + r.SafeToEnable.Format(time.RFC3339) + ", when its last entry has expired"
	}
	r.Message = serving.Namespace + ": " + r.Message
	return r
}
