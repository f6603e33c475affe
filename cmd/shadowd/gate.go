package main

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow/api"
)

func gateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate [STAGE]",
		Short: "Decide whether a stage of the rollout, or all of it, may go on",
		Long:  "Decide whether a stage of the rollout, or all of it, may go on.\nExit 0 for pass, 1 for fail, 2 for an error and 3 for inconclusive.",
	}
	from, out, wait := addRemoteFlag(cmd), addOutputFlag(cmd), addWaitFlag(cmd, "while it is inconclusive")
	run := cmd.Flags().String("run", "", "judge this test run alone")
	markdown := cmd.Flags().Bool("markdown", false, "print Markdown, as for a job summary")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	cmd.AddCommand(resetCommand())
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args = wait.take(args); len(args) > 1 {
			return errors.New("name one stage, or none for all; " + waitNeedsUnit)
		}
		var gates api.Gates
		var answer any = &gates
		err := wait.poll(cmd, func() (done bool, err error) {
			if gates = (api.Gates{}); len(args) == 0 {
				err = from.call(cmd.Context(), "/v1/gates"+runQuery(cmd, *run), nil, &gates)
			} else {
				var one api.Gate
				err = from.call(cmd.Context(), stagePath(args[0])+runQuery(cmd, *run), nil, &one)
				gates, answer = api.Gates{Verdict: one.Verdict, Summary: one.Summary, Gates: []api.Gate{one}}, one
			}
			return isPermanent(err) || (err == nil && gates.Verdict != api.Inconclusive), err
		})
		switch {
		case err != nil:
		case *markdown:
			err = reports.GatesMarkdown(cmd.OutOrStdout(), gates)
		case len(args) == 0:
			err = out.print(answer, func(w io.Writer) { writeGates(w, gates) })
		default:
			err = out.print(answer, func(w io.Writer) { writeGate(w, gates.Gates[0]) })
		}
		if err != nil {
			return err
		}
		return decisionExit(gates.Verdict)
	}
	return cmd
}

func stagePath(stage string) string { return "/v1/gates/" + url.PathEscape(stage) }

func decisionExit(verdict api.Decision) error {
	switch verdict {
	case api.Pass:
		return nil
	case api.Fail:
		return exitFailed
	case api.Inconclusive:
		return exitInconclusive
	}
	return errors.New("the answer holds no verdict; is --url a shadowd?")
}

func resetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reset STAGE --reason TEXT", Short: "Discard a stage's evidence, on the record", Args: cobra.ExactArgs(1)}
	from, out := addRemoteFlag(cmd), addOutputFlag(cmd)
	reason := cmd.Flags().String("reason", "", "why; every later report shows it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var gate api.Gate
		if err := from.call(cmd.Context(), stagePath(args[0])+"/reset", api.ResetRequest{Reason: *reason}, &gate); err != nil {
			return err
		}
		return out.print(gate, func(w io.Writer) { fmt.Fprintf(w, "The evidence of %s is discarded.\n", gate.Stage) })
	}
	return cmd
}

func writeGates(w io.Writer, gates api.Gates) {
	fmt.Fprintf(w, "%s\n\n", printable(gates.Summary))
	for _, gate := range gates.Gates {
		fmt.Fprintf(w, "%s\t%s\n", gate.Verdict, printable(gate.Summary))
	}
}

func writeGate(w io.Writer, gate api.Gate) {
	fmt.Fprintf(w, "%s\n\nVERDICT\tCHECK\tVALUE\tBOUND\tLIMIT\tSAMPLES\n", printable(gate.Summary))
	var open []string
	for _, check := range gate.Checks {
		name := printable(check.Name)
		if check.Namespace != "" && len(gate.Namespaces) > 1 {
			name += " (" + check.Namespace + ")"
		}
		value, bound, limit := reports.CheckCells(check)
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", check.Verdict, name, value, bound, limit, human.Count(check.Samples))
		if check.Verdict != api.Pass {
			open = append(open, name+": "+check.Message)
		}
	}
	var covered, resets []string
	for _, c := range gate.Coverage {
		covered = append(covered, fmt.Sprintf("%s: %s of %s; verdicts: %s; %s, and %s more in drills", c.Namespace, human.Plural(c.Reads, "read"),
			human.Plural(c.Entities, "entity"), verdictList(c.Verdicts), human.Plural(c.TestedChanges, "tested change"), human.Count(c.DrillChanges)))
	}
	for _, reset := range gate.Resets {
		resets = append(resets, reset.At.Format(time.DateTime)+", "+reset.Stage+": "+reset.Reason)
	}
	writeList(w, "In the way", open)
	writeList(w, "Coverage", covered)
	writeList(w, "Not tested", gate.NotTested)
	writeList(w, "Resets", resets)
}

func writeList(w io.Writer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintln(w, "  -", strings.TrimSpace(printable(item)))
	}
}
