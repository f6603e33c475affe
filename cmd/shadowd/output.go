package main

import (
	"encoding/json"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// output is --json.
type output struct {
	cmd    *cobra.Command
	asJSON bool
}

func addOutputFlag(cmd *cobra.Command) *output {
	out := &output{cmd: cmd}
	cmd.Flags().BoolVar(&out.asJSON, "json", false, "print JSON")
	return out
}

// print writes value as JSON, or else lets text write it, with tabs lined up as columns.
func (o *output) print(value any, text func(io.Writer)) error {
	if o.asJSON {
		encoder := json.NewEncoder(o.cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	columns := tabwriter.NewWriter(o.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	text(columns)
	return columns.Flush()
}

// printable keeps text that came from an app from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
