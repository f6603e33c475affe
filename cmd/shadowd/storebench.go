package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/loadgen"
)

func storeBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench URL...",
		Short: "Compare stores: latency, throughput and cost",
		Long: "Compare stores: latency at a steady rate, then throughput. It writes only keys that begin with " + loadgen.ScratchPrefix +
			"\nExit 1 if a store has errors or falls behind.",
		Args: cobra.MinimumNArgs(1),
	}
	out, bench, flags := addOutputFlag(cmd), loadgen.DefaultStoreBench, cmd.Flags()
	flags.Float64Var(&bench.Rate, "rate", bench.Rate, "operations a second while latency is measured")
	flags.DurationVar(&bench.Duration, "duration", bench.Duration, "the length of each phase")
	flags.Int64Var(&bench.MaxOperations, "max-operations", bench.MaxOperations, "the most operations while throughput is measured")
	flags.IntVar(&bench.Keys, "keys", bench.Keys, "how many scratch keys")
	flags.IntVar(&bench.ValueBytes, "value-bytes", bench.ValueBytes, "the size of a value")
	flags.Float64Var(&bench.WriteShare, "writes", bench.WriteShare, "the share of operations that are writes")
	flags.IntVar(&bench.Concurrency, "concurrency", bench.Concurrency, "the most calls in flight")
	cmd.RunE = func(cmd *cobra.Command, urls []string) error {
		for _, url := range urls {
			fmt.Fprintln(cmd.ErrOrStderr(), bench.Cost(url))
		}
		var results loadgen.StoreResults
		for _, url := range urls {
			result, err := loadgen.BenchStore(cmd.Context(), url, bench)
			if err != nil {
				return err
			}
			if results = append(results, result); cmd.Context().Err() != nil {
				break
			}
		}
		err := out.print(results, func(w io.Writer) { fmt.Fprintln(w, results) })
		if err == nil && results.Failed() {
			return exitFailed
		}
		return err
	}
	return cmd
}
