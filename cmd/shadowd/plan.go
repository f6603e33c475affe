package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow/ttlplan"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan RECORDING",
		Short: "Recommend a TTL for each namespace, from recorded traffic",
		Long: "Replay a recording through the shadow cache at several TTLs, and give each one's hit rate,\n" +
			"stale exposure, Redis memory and net saving. `shadowd serve --record FILE` makes a recording.",
		Args: cobra.ExactArgs(1),
	}
	file, out := addConfigFlag(cmd), addPageFlags(cmd)
	var opts ttlplan.Options
	cmd.Flags().DurationSliceVar(&opts.TTLs, "ttl", nil, "the `TTLs` to try beside the configured one (default 10s,30s,1m,5m,15m,1h)")
	cmd.Flags().Lookup("ttl").DefValue = ""
	cmd.Flags().BoolVar(&opts.Tests, "tests", false, "count the traffic of test runs too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := file.load()
		if err != nil {
			return err
		}
		recorded, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer recorded.Close()
		defer context.AfterFunc(cmd.Context(), func() { recorded.Close() })() // an interrupt ends the replay
		opts.Namespaces, opts.Stages, opts.Verify, opts.ReadPrice = cfg.Namespaces, cfg.Plan.Stages, cfg.Verify, cfg.Source.ReadPrice
		plan, err := ttlplan.New(recorded, opts)
		if err != nil {
			return fmt.Errorf("plan from %s: %w", args[0], err)
		}
		return out.write(plan, reports.PlanPage(plan), func(w io.Writer) { writePlan(w, plan) })
	}
	return cmd
}

func writePlan(w io.Writer, plan *ttlplan.Plan) {
	fmt.Fprintln(w, plan.Summary)
	for _, n := range plan.Namespaces {
		fmt.Fprintf(w, "\n%s: %s. %s\n", n.Name, n.Advice(), n.Reason)
		if n.Reads == 0 {
			continue
		}
		for _, cells := range reports.CandidateCells(&n) {
			fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
		}
		for _, caveat := range n.Caveats {
			fmt.Fprintln(w, "  -", caveat)
		}
	}
	writeList(w, "What this rests on", plan.Caveats)
}
