package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/conformance"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

func storeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "store", Short: "Check and compare cache stores", Args: cobra.NoArgs}
	// Cobra checks the arguments only of a command that runs, and would let a misspelt `store check` exit 0.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(
		storeCheckCommand(),
		storeBenchCommand(),
	)
	return cmd
}

func storeCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check URL",
		Short: "Run the conformance suite on a deployed store",
		Long:  "Run the conformance suite on a deployed store. It writes only keys that begin with " + conformance.KeyPrefix + "\nExit 1 if a case fails.",
		Args:  cobra.ExactArgs(1),
	}
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		open := func(opts store.Options) (store.Store, error) { return stores.Open(args[0], opts) }
		probe, err := open(store.Options{})
		if err != nil {
			return err
		}
		defer probe.Close()
		if err := store.Ping(cmd.Context(), probe); err != nil {
			return fmt.Errorf("reach %s: %w", store.Redact(args[0]), err)
		}
		results, counts := conformance.Run(cmd.Context(), open), map[conformance.Status]int{}
		for _, result := range results {
			counts[result.Status]++
		}
		err = out.print(map[string]any{"store": store.Redact(args[0]), "results": results}, func(w io.Writer) {
			for _, result := range results {
				fmt.Fprintf(w, "%s\t%s\t%s\n", result.Status, result.Name, result.Detail)
			}
			fmt.Fprintf(w, "%d passed, %d failed, %d skipped\n", counts[conformance.Passed], counts[conformance.Failed], counts[conformance.Skipped])
		})
		if err == nil && counts[conformance.Failed] > 0 {
			return exitFailed
		}
		return err
	}
	return cmd
}
