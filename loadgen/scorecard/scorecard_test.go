package scorecard_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/loadgen/scorecard"
	"github.com/shadowd/shadowd/shadow/api"
)

var (
	reads = flag.Int64("reads", 40_000, "how many reads to score the judge on")
	seed  = flag.Uint64("seed", 1, "the traffic's seed")
)

func TestAccuracy(t *testing.T) {
	card, err := scorecard.Run(t.Context(), *reads, *seed)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("\n%v%s", card, strings.Join(card.Judge.Mistakes, "\n"))
	judge, planted := card.Judge, card.Planted()
	if int64(planted) < *reads/1000 || len(card.Episodes[api.ModeShadow]) != 3 || len(card.Episodes[api.ModeLive]) != 6 {
		t.Error("the traffic has too few episodes, or lacks a kind")
	}
	if judge.FalseAlarms > 0 || judge.MissedStale > 0 || 1000*judge.Found < 999*planted || 100*judge.RightCause < 99*planted {
		t.Error("want no false alarm, every stale episode and 99.9% of all found, and 99% of causes right")
	}
	if card.Naive.FalseAlarms == 0 {
		t.Error("the traffic has no race that would fool a plain comparison")
	}
}

func Example() {
	card, err := scorecard.Run(context.Background(), 2000, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("false alarms:", card.Judge.FalseAlarms, "missed:", card.Planted()-card.Judge.Found)
	// Output: false alarms: 0 missed: 0
}
