package shadow

import (
	"context"
	"errors"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
)

const (
	// maxSurveyNames bounds the foreign versions and namespaces that a survey lists.
	maxSurveyNames = 100
	auditPage      = 1000
	auditPages     = 4 // in flight, so that scanning overlaps judging
)

// submitAudits judges the hits among owns. Their replies are complete once the channel closes.
func (e *Engine) submitAudits(owns []ownRead, class priority) ([]reply, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	o, replies := e.ownOrigin(e.now()), make([]reply, len(owns))
	finished, settled := countDown(len(owns))
	for i := range owns {
		replies[i].settled = settled
		r := e.startOwn(&owns[i], e.find(owns[i].ns, liveSide, owns[i].id), api.ModeAudit, o, &replies[i])
		if owns[i].result == api.ResultHit {
			e.submit(r, class)
		} else {
			settled()
		}
	}
	e.wakeJudge()
	return replies, finished
}

// Survey is what a scan of the live store found.
type Survey struct {
	Keys int64 `json:"keys"`
	// Current counts the keys that the app reads. Each costs one source read to judge.
	Current int64 `json:"current"`
	// Malformed counts the keys and envelopes that the app's cache can't have written.
	Malformed int64 `json:"malformed"`
	// Abandoned counts the keys of other versions, by their prefix.
	Abandoned map[string]int64 `json:"abandoned_versions"`
	// Unconfigured counts the keys of namespaces that we don't know.
	Unconfigured map[string]int64 `json:"unconfigured_namespaces"`
	// Expired counts the entries that were gone or too old to serve when they were read.
	Expired  int64                 `json:"expired"`
	Verdicts map[api.Verdict]int64 `json:"verdicts"`
}

// ErrCannotScan means that the live store has no way to list its keys.
var ErrCannotScan = errors.New("an audit needs a live.url whose keys can be listed, such as Redis")

// Survey sorts the live store's keys without reading an entry or the source.
func (e *Engine) Survey(ctx context.Context) (*Survey, error) {
	return e.scan(ctx, func(*Survey, []ownRead) error { return nil })
}

// Audit judges every entry that the app would serve, as fast as the budget allows. It needs Run.
func (e *Engine) Audit(ctx context.Context, progress func(*Survey)) (*Survey, error) {
	type page struct {
		replies  []reply
		finished <-chan struct{}
	}
	var inFlight []page
	await := func(survey *Survey, leave int) error {
		for ; len(inFlight) > leave; inFlight = inFlight[1:] {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-inFlight[0].finished:
			}
			survey.count(inFlight[0].replies)
			progress(survey)
		}
		return nil
	}
	// An entry is judged as of when it was read, so a page must not wait long for the budget.
	pageSize := int(min(max(e.opts.Verify.Budget, 1), auditPage))
	survey, err := e.scan(ctx, func(survey *Survey, owns []ownRead) error {
		for chunk := range slices.Chunk(owns, pageSize) {
			if err := errors.Join(await(survey, auditPages-1), e.readLive(ctx, chunk)); err != nil {
				return err
			}
			replies, finished := e.submitAudits(chunk, background)
			inFlight = append(inFlight, page{replies, finished})
		}
		return nil
	})
	if err != nil {
		return survey, err
	}
	return survey, await(survey, 0)
}

func (s *Survey) count(replies []reply) {
	for i := range replies {
		switch replies[i].Result {
		case api.ResultHit:
			s.Verdicts[replies[i].Verdict]++
		case api.ResultDecodeError:
			s.Malformed++
		default:
			s.Expired++
		}
	}
}

func (e *Engine) scan(ctx context.Context, visit func(*Survey, []ownRead) error) (*Survey, error) {
	scanner, ok := e.opts.Live.(store.Scanner)
	if !ok {
		return nil, ErrCannotScan
	}
	survey := &Survey{Abandoned: map[string]int64{}, Unconfigured: map[string]int64{}, Verdicts: map[api.Verdict]int64{}}
	var owns []ownRead
	return survey, scanner.Scan(ctx, fscache.KeyPrefix, func(keys []string) error {
		owns = owns[:0]
		for _, key := range keys {
			survey.Keys++
			parts, err := fscache.ParseKey(key)
			switch ns := e.namespace(parts.Namespace); {
			case err != nil || api.CheckID(parts.ID) != nil:
				survey.Malformed++
			case ns == nil:
				countName(survey.Unconfigured, parts.Namespace)
			case parts.GlobalVersion != e.opts.GlobalVersion || parts.PolicyVersion != ns.Version:
				countName(survey.Abandoned, fscache.Key(parts.GlobalVersion, ns.Name, parts.PolicyVersion, ""))
			case e.opts.Owns(parts.ID):
				survey.Current++
				owns = append(owns, ownRead{ns: ns, id: parts.ID, key: key})
			}
		}
		return visit(survey, owns)
	})
}

func countName(counts map[string]int64, name string) {
	if _, known := counts[name]; !known && len(counts) >= maxSurveyNames {
		name = "(others)"
	}
	counts[name]++
}

// Judged counts the entries that have a verdict.
func (s *Survey) Judged() (total int64) {
	for _, n := range s.Verdicts {
		total += n
	}
	return total
}

// Wrong counts the stale and divergent entries.
func (s *Survey) Wrong() int64 { return s.Verdicts[api.Stale] + s.Verdicts[api.Divergent] }
