package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/loadgen/workload"
)

// The search stops once the rates that hold and fail are this close, or after this many runs.
const (
	capacityPrecision = 1.05
	maxCapacitySteps  = 16
)

// Capacity is the outcome of FindCapacity.
type Capacity struct {
	LimitSeconds float64 `json:"limit_seconds"`
	// Rate is the highest that held, or zero. Best is its run.
	Rate  float64        `json:"rate"`
	Best  *Result        `json:"best,omitempty"`
	Steps []CapacityStep `json:"steps"`
	// Interrupted means that the search ended early, so a higher rate may hold.
	Interrupted bool `json:"interrupted,omitempty"`
}

// CapacityStep is one rate that was tried.
type CapacityStep struct {
	Rate       float64  `json:"rate"`
	P99Seconds float64  `json:"p99_seconds"`
	Held       bool     `json:"held"`
	Failures   []string `json:"failures"`
}

// FindCapacity finds the highest rate at which a run passes with its p99 within limit: of the cached
// arm, where there are two. It doubles or halves the workload's rate, and then narrows the gap.
// If ctx ends between two runs, there is both a Capacity and an error.
func FindCapacity(ctx context.Context, opts Options, limit time.Duration) (*Capacity, error) {
	if limit <= 0 {
		return nil, errors.New("the latency limit must be above zero")
	}
	if opts.Trace != "" || len(opts.Workload.Stages) > 0 || opts.Workload.Ramp != "" {
		return nil, errors.New("the search sets the rate itself, so it needs a workload without stages, a ramp or a trace")
	}
	return searchRates(opts.Workload.Rate, limit, func(rate float64) (*Result, error) {
		opts.Workload.Rate = rate
		return Run(ctx, opts)
	})
}

func searchRates(rate float64, limit time.Duration, try func(rate float64) (*Result, error)) (*Capacity, error) {
	c := &Capacity{LimitSeconds: limit.Seconds()}
	for failed := math.Inf(1); len(c.Steps) < maxCapacitySteps && failed > c.Rate*capacityPrecision && rate >= 1 && rate <= workload.MaxRate; {
		result, err := try(rate)
		if err != nil && !errors.Is(err, context.Canceled) {
			return nil, err
		}
		if c.Interrupted = err != nil || result.Interrupted; c.Interrupted {
			return c, err
		}
		p99 := cmp.Or(result.On, result.Off, result.Check).Latency.P99.Seconds
		held := p99 <= limit.Seconds() && len(result.Failures) == 0
		if c.Steps = append(c.Steps, CapacityStep{rate, p99, held, result.Failures}); held {
			c.Rate, c.Best = rate, result
		} else {
			failed = rate
		}
		rate = min(2*rate, (c.Rate+failed)/2)
	}
	return c, nil
}

// String is the search as a terminal shows it.
func (c *Capacity) String() string {
	var out strings.Builder
	table := newTable(&out)
	fmt.Fprintln(table, "reads/s\tp99\t")
	for _, step := range c.Steps {
		outcome := "held"
		if !step.Held {
			outcome = cmp.Or(strings.Join(step.Failures, "; "), "too slow")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", human.Number(step.Rate), human.Seconds(step.P99Seconds), outcome)
	}
	table.Flush()
	if c.Interrupted {
		return out.String() + "\nFAIL: the search was interrupted."
	}
	if c.Best == nil {
		return out.String() + "\nNo rate held a p99 of " + human.Seconds(c.LimitSeconds) + "."
	}
	return fmt.Sprintf("%s\nThe highest rate that held a p99 of %s is %s reads/s.", &out, human.Seconds(c.LimitSeconds), human.Number(c.Rate))
}
