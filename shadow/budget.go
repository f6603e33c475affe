package shadow

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/shadowd/shadowd/shadow/api"
)

// priority orders the work that competes for the budget.
type priority uint8

const (
	urgent     priority = iota // critical namespaces, test entities, shadow mismatches and checks
	ordinary                   // other live hits, and control reads
	background                 // scans of the live store
	priorities
)

const (
	// sampleShare leaves the rest of the budget for bursts.
	sampleShare = 0.8
	// rotation is how long the admitted entities take to be replaced by others.
	rotation = 6 * 60 * minute
)

// budget caps source reads, and picks the live entities that it can afford to compare.
type budget struct {
	perSecond float64
	tokens    *rate.Limiter
	period    Micros

	// share is the fraction of entities admitted, for urgent and ordinary ones.
	share [background]float64
	drift float64

	// The rest is measured over a period. Demand is the reads that admitting everything would take.
	periodStart, reviewed   Micros
	demand                  [background]float64
	admittedDemand          float64
	sampleReads, otherReads float64

	servedHits int
}

func newBudget(verify Verify, now Micros) budget {
	return budget{
		perSecond: verify.Budget, tokens: rate.NewLimiter(rate.Limit(verify.Budget), int(min(max(verify.Budget, 1), math.MaxInt32))),
		period: max(verify.Window.Microseconds(), second), share: [background]float64{1, 1}, periodStart: now, reviewed: now,
	}
}

func (b *budget) available(now Micros) int { return int(b.tokens.TokensAt(time.UnixMicro(now))) }

func (b *budget) spend(now Micros, reads int) { b.tokens.ReserveN(time.UnixMicro(now), reads) }

// affords reports whether a backlog of jobs can be read within the time given.
func (b *budget) affords(jobs int, within Micros) bool {
	return float64(jobs) < b.perSecond*toSeconds(within)
}

// review sets the shares from the last period's demand, and returns the time since it was last called.
func (b *budget) review(now Micros) Micros {
	elapsed := max(0, now-b.reviewed)
	b.reviewed = now
	if b.share[ordinary] < 1 {
		b.drift += b.share[ordinary] * float64(elapsed) / float64(rotation)
	}
	if now-b.periodStart < b.period {
		return elapsed
	}
	total := b.perSecond * toSeconds(now-b.periodStart)
	allowance := max(sampleShare*total-b.otherReads, total/10)
	if b.admittedDemand > 0 {
		// Namespaces of one document share a read, so demand overstates the cost.
		allowance /= min(max(b.sampleReads/b.admittedDemand, 0.25), 1)
	}
	b.share[urgent] = min(1, allowance/b.demand[urgent])
	b.share[ordinary] = min(1, max(allowance-b.demand[urgent], allowance/20)/b.demand[ordinary])
	b.periodStart, b.demand, b.admittedDemand, b.sampleReads, b.otherReads = now, [background]float64{}, 0, 0, 0
	return elapsed
}

func (ent *entity) priority() priority {
	if ent.test || ent.ns.Critical() {
		return urgent
	}
	return ordinary
}

// admit decides whether a live entity is compared, by its hash and never by its
// value. An entity stays in for two TTLs, so that its changes are seen through.
func (e *Engine) admit(ent *entity, event *queued) bool {
	b, live, class := &e.budget, ent.live, ent.priority()
	at := min(event.at, event.origin.arrived)
	_, position := math.Modf(float64(ent.digest.Uint64())/(1<<64) + b.drift)
	if ent.tracked && position < b.share[class] && (at < live.admittedUntil || b.affords(e.jobs.ahead(class), b.period)) {
		live.admittedUntil = max(live.admittedUntil, at+2*ent.ns.ttl)
	}
	admitted := at < live.admittedUntil
	if event.result == api.ResultHit && at >= live.demandCountedUntil {
		live.demandCountedUntil = at + e.window
		b.demand[class]++
		if admitted {
			b.admittedDemand++
		}
	}
	return admitted
}
