package ttlplan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/shadowd/shadowd/internal/human"
)

// Action is what to do about a namespace.
type Action string

// The actions.
const (
	Keep       Action = "keep"
	Change     Action = "change"
	Fix        Action = "fix_invalidation"
	LeaveOff   Action = "leave_off"
	RecordMore Action = "record_more"
)

const (
	leastReads = 1000
	// enough is the part of the best saving beyond which a longer TTL isn't worth its exposure.
	enough = 0.95
)

// recommended returns the TTL to use, or nil.
func (n *Namespace) recommended() *Candidate { return n.candidate(n.RecommendedSeconds) }

func (n *Namespace) candidate(seconds float64) *Candidate {
	if i := slices.IndexFunc(n.Candidates, func(c Candidate) bool { return c.TTLSeconds == seconds }); i >= 0 {
		return &n.Candidates[i]
	}
	return nil
}

// Advice is the action in a few words.
func (n *Namespace) Advice() string {
	switch n.Action {
	case Keep:
		return "keep " + human.Seconds(n.TTLSeconds)
	case Change:
		return "change to " + human.Seconds(n.RecommendedSeconds)
	}
	return strings.ReplaceAll(string(n.Action), "_", " ")
}

func (c *Candidate) ttl() string { return human.Seconds(c.TTLSeconds) }

func (n *Namespace) decide(action Action, format string, args ...any) {
	n.Action, n.Reason = action, fmt.Sprintf(format, args...)
}

func (n *Namespace) advise() {
	current := n.candidate(n.TTLSeconds)
	// Stale hits are facts however short the recording, so they come first.
	firstStale := slices.IndexFunc(n.Candidates, func(c Candidate) bool { return c.StaleShare > n.MaxStale })
	switch {
	case n.Critical && firstStale >= 0:
		c := &n.Candidates[firstStale]
		n.decide(Fix, "It is critical, and at %s it would have served %s. A shorter TTL only hides the fault.", c.ttl(), human.Plural(c.StaleHits, "stale hit"))
	case n.Reads < leastReads:
		n.decide(RecordMore, "The recording has %s of it, and advice needs %s.", human.Plural(n.Reads, "read"), human.Count(leastReads))
	case firstStale == 0:
		c := &n.Candidates[0]
		n.decide(Fix, "Even at %s, %s of hits would be stale, against a limit of %s.", c.ttl(), human.Share(c.StaleShare), human.Share(n.MaxStale))
	case current.TooLong:
		n.decide(RecordMore, "A cache starts empty, so judging its TTL of %s takes a recording of %s.", current.ttl(), human.Seconds(ttlsToRecord*n.TTLSeconds))
	default:
		n.choose(current)
	}
}

// allowed returns the TTLs that may be recommended, and what rules out longer ones.
func (n *Namespace) allowed() (allowed []Candidate, bar string) {
	sawChange := slices.ContainsFunc(n.Candidates, func(c Candidate) bool { return c.StaleShareIfLost > 0 })
	for _, c := range n.Candidates {
		switch {
		case c.TTLSeconds > n.TTLSeconds && n.Critical:
			return allowed, " It is critical, so no longer TTL is advised, and only its gate can show that it is safe."
		case c.TTLSeconds > n.TTLSeconds && !sawChange:
			return allowed, " No cached value changed in the recording, so nothing shows that a longer TTL is safe."
		case c.StaleShare > n.MaxStale:
			return allowed, fmt.Sprintf(" At %s, %s of hits would be stale, against a limit of %s.", c.ttl(), human.Share(c.StaleShare), human.Share(n.MaxStale))
		case c.TooLong:
			return allowed, fmt.Sprintf(" The recording is too short to judge %s.", c.ttl())
		}
		allowed = append(allowed, c)
	}
	return allowed, ""
}

// choose takes the shortest TTL that saves enough. Changing a TTL sets a gate's
// evidence aside, so where the risk is low, the present one stays if it will do.
func (n *Namespace) choose(current *Candidate) {
	allowed, bar := n.allowed()
	best := slices.MaxFunc(allowed, func(a, b Candidate) int { return cmp.Compare(a.NetDollars, b.NetDollars) })
	if best.NetDollars <= 0 {
		n.decide(LeaveOff, "No TTL saves more than verifying its hits costs.%s", bar)
		return
	}
	good := slices.DeleteFunc(allowed, func(c Candidate) bool { return c.NetDollars < enough*best.NetDollars })
	chosen, action := good[0], Change
	if chosen == *current || (!n.Critical && slices.Contains(good, *current)) {
		chosen, action = *current, Keep
	}
	saving := "It nets " + human.Dollars(chosen.NetDollars) + " a month"
	if action == Change {
		saving += ", against " + human.Dollars(current.NetDollars) + " at " + current.ttl()
	}
	if best != chosen && best != *current {
		saving += "; " + best.ttl() + " would add only " + human.Dollars(best.NetDollars-chosen.NetDollars)
	}
	n.decide(action, "%s.%s", saving, bar)
	n.RecommendedSeconds = chosen.TTLSeconds
}

// Total adds up the recommended TTLs, and counts the namespaces that have one.
func (p *Plan) Total() (netDollars, redisBytes float64, namespaces int) {
	for i := range p.Namespaces {
		if c := p.Namespaces[i].recommended(); c != nil {
			netDollars, redisBytes, namespaces = netDollars+c.NetDollars, redisBytes+c.RedisBytes, namespaces+1
		}
	}
	return netDollars, redisBytes, namespaces
}

func (p *Plan) summarize() string {
	names := map[Action][]string{}
	for _, n := range p.Namespaces {
		if n.Action == Keep || n.Action == Change {
			n.Action, n.Name = Keep, n.Name+" for "+human.Seconds(n.RecommendedSeconds)
		}
		names[n.Action] = append(names[n.Action], n.Name)
	}
	var clauses []string
	clause := func(action Action, before, after string) {
		switch list := names[action]; {
		case len(list) > 3:
			clauses = append(clauses, before+human.Plural(len(list), "namespace")+after)
		case len(list) > 0:
			clauses = append(clauses, before+english.WordSeries(list, "and")+after)
		}
	}
	net, _, _ := p.Total()
	clause(Keep, "cache ", ", to net "+human.Dollars(net)+" a month")
	clause(Fix, "fix the invalidation of ", "")
	clause(LeaveOff, "leave ", " uncached")
	clause(RecordMore, "record more of ", "")
	sentence := strings.Join(clauses, "; ") + "."
	return strings.ToUpper(sentence[:1]) + sentence[1:]
}
