package main

import (
	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/alerts"
)

func alertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alerts",
		Short: "Print Prometheus rules whose limits match the gates",
		Args:  cobra.NoArgs,
	}
	file := addConfigFlag(cmd)
	format := cmd.Flags().String("format", string(alerts.FormatRules), "rules, or prometheusrule for the Prometheus Operator")
	runbook := cmd.Flags().String("runbook", alerts.DefaultRunbook, "the `URL` of your copy of docs/runbook.md")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := file.load()
		if err != nil {
			return err
		}
		rules, err := alerts.Generate(c.Namespaces, c.Plan, *runbook)
		if err != nil {
			return err
		}
		return rules.Write(cmd.OutOrStdout(), alerts.Format(*format))
	}
	return cmd
}
