package scorecard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/secret"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/memory"
)

const (
	epoch = 1_800_000_000 * second
	// Every instance reports this often, and this many sessions begin: about 4,000 reads a second.
	tick            = 500 * millisecond
	sessionsPerTick = 10
	// A session is forgotten this long after it ends, when the judge can have no more use for it.
	memorySpan    = 5 * ttl
	shadowEntries = 1_000_000
	liftedBudget  = 1e9
)

// instances has each sender's clock error. The last has the next global version.
var instances = [...]micros{0, 0, 7 * second, -3 * second, 0}

const skewedInstance = len(instances) - 1

// batches is the lines that each instance sends at one tick.
type batches [len(instances)][]byte

// world is the app, its source and its clock.
type world struct {
	dice     dice
	now      atomic.Int64
	sessions map[string]*session
	outbox   map[micros]*batches

	card           *Card
	causes         map[episode]string
	flaggedByNaive map[episode]bool
}

// Run scores the judge over at least so many reads. The same seed gives the same traffic.
func Run(ctx context.Context, reads int64, seed uint64) (*Card, error) {
	namespaces, err := compileNamespaces()
	if err != nil {
		return nil, err
	}
	w := &world{
		dice: dice{rand.New(rand.NewPCG(seed, 0))}, sessions: map[string]*session{}, outbox: map[micros]*batches{},
		causes: map[episode]string{}, flaggedByNaive: map[episode]bool{},
		card: &Card{Episodes: map[api.Mode]map[string]int{api.ModeShadow: {}, api.ModeLive: {}}},
	}
	w.now.Store(epoch)
	key, parser, verify := secret.Random(), shadow.NewParser(namespaces, false), shadow.DefaultVerify
	verify.Budget, verify.Tolerance = liftedBudget, time.Duration(tolerance)*time.Microsecond
	engine := shadow.New(shadow.Options{
		Namespaces: namespaces, Verify: verify, History: w, Key: key, Now: w.clock,
		Shadow: memory.NewWithCapacity(shadowEntries, store.Options{Now: w.clock}),
	})
	findings := map[string]*api.Finding{}
	for step := int64(1); w.card.Reads < reads || len(w.outbox) > 0 || engine.Backlog().Total() > 0; step++ {
		now := w.now.Add(tick)
		for i := 0; i < sessionsPerTick && w.card.Reads < reads; i++ {
			w.add(drawSession(w.dice, fmt.Sprint("user-", step, "-", i), now+w.dice.between(second, 2*second)))
		}
		if err := errors.Join(ctx.Err(), w.report(step, parser, engine)); err != nil {
			return nil, err
		}
		engine.Advance(ctx)
		engine.Judge(ctx)
		collect(engine.Collect(), findings)
		if w.forget(now); len(w.sessions) == 0 && engine.Backlog().Total() > 0 {
			return nil, fmt.Errorf("the engine never finished: it holds %+v", engine.Backlog())
		}
	}
	return w.card, w.score(findings, key)
}

func (w *world) clock() time.Time { return time.UnixMicro(w.now.Load()) }

// Read implements shadow.History. It knows the future, and so must refuse to tell it.
func (w *world) Read(_ context.Context, paths, _ []string, at time.Time, found func(int, shadow.Document)) error {
	when := w.now.Load()
	if at.UnixMicro() > when {
		return errors.New("read_time is in the future")
	} else if !at.IsZero() {
		when = at.UnixMicro()
	}
	for i, path := range paths {
		s := w.sessions[strings.TrimPrefix(path, "users/")]
		if s == nil {
			return errors.New("the session is long over")
		}
		v := s.versions[s.versionAt(when)]
		found(i, shadow.Document{Exists: v.user.exists, Fields: v.user.fields(), Updated: v.at, Read: when})
	}
	return nil
}

func (w *world) forget(now micros) {
	if now%ttl != 0 {
		return
	}
	for id, s := range w.sessions {
		if s.end+memorySpan < now {
			delete(w.sessions, id)
		}
	}
}

// add plays a session, and queues its events for when they will be reported.
func (w *world) add(s *session) {
	w.sessions[s.id] = s
	for _, o := range s.play(w.dice) {
		result, value := api.ResultMiss, o.value
		if s.mode == api.ModeShadow {
			result, value = api.ResultDisabled, s.truth(o.namespace, o.fetched)
		} else if o.hit {
			result = api.ResultHit
		}
		reported := w.queue(w.dice.IntN(skewedInstance), api.OpRead, s.id, o.namespace, o.at, o.took, result, value)
		w.note(s, o, reported)
	}
	for _, r := range s.removals {
		instance, result := w.dice.IntN(skewedInstance), api.ResultInvalidate
		switch {
		case r.fault == api.FailedInvalidation:
			result = api.ResultInvalidateError
		case r.fault == api.SkippedInvalidation || s.mode == api.ModeShadow:
			result = api.ResultDisabled
		case r.fault == api.VersionSkew:
			instance = skewedInstance
		}
		w.queue(instance, api.OpInvalidate, s.id, r.namespace, r.at, 0, result, "null")
	}
}

func (w *world) queue(instance int, op api.Op, id string, namespace int, at, took micros, result api.Result, value string) (reported micros) {
	reported = ((at+took)/tick + 1) * tick
	if w.outbox[reported] == nil {
		w.outbox[reported] = new(batches)
	}
	lines, at := &w.outbox[reported][instance], at+instances[instance]
	*lines = fmt.Appendf(*lines, `{"op":"%s","namespace":"%s","id":"%s","at":%d.%06d,"took":%d.%06d,"result":"%s","value":%s}`+"\n",
		op, namespaceNames[namespace], id, at/second, at%second, took/second, took%second, result, value)
	return reported
}

// report sends each instance's batch, and now and then sends it again, as a retry would.
func (w *world) report(seq int64, parser *shadow.Parser, engine *shadow.Engine) error {
	now := w.now.Load()
	var due batches
	if queued := w.outbox[now]; queued != nil {
		due = *queued
		delete(w.outbox, now)
	}
	for i, body := range due {
		sender, _ := json.Marshal(api.Sender{
			Op: api.OpSender, Sender: fmt.Sprint("instance-", i), Seq: seq, SentAt: float64(now+instances[i]) / 1e6, GlobalVersion: 1 + i/skewedInstance,
		})
		body = append(body, sender...)
		for first := true; first || w.dice.oneIn(100); first = false {
			batch := parser.Parse(body, w.clock())
			if batch.Rejected > 0 {
				return fmt.Errorf("an event was rejected: %s", batch.Errors[0].Message)
			}
			if err := engine.Ingest(batch); first && err != nil {
				return err
			}
		}
	}
	return nil
}
