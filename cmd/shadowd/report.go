package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/reports"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [RESULT-FILE...]",
		Short: "Write a report of the rollout, a load test or a store comparison",
		Long: "Write a report as one HTML file, or as Markdown. Without files it is of the daemon's rollout.\n" +
			"Result files of `shadowd load` are merged, and those of `shadowd store bench --json` are compared.",
		Example: "  shadowd report -o rollout.html\n  shadowd report east.json west.json -o load.html",
	}
	from, out := addRemoteFlag(cmd), addPageFlags(cmd)
	run := cmd.Flags().String("run", "", "report what the daemon made of this test run alone")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if len(files) > 0 {
			if cmd.Flags().Changed("url") || cmd.Flags().Changed("run") {
				return errors.New("report on result files, or on a daemon with --url and --run, but not on both")
			}
			value, page, err := readResults(files)
			if err != nil {
				return err
			}
			return out.write(value, page, nil)
		}
		var rollout reports.Rollout
		if err := from.call(cmd.Context(), "/v1/report"+runQuery(cmd, *run), nil, &rollout); err != nil {
			return err
		}
		if rollout.Gates.Verdict == "" {
			return errors.New("the answer holds no report; is --url a shadowd?")
		}
		return out.write(rollout, rollout.Page(), nil)
	}
	return cmd
}
