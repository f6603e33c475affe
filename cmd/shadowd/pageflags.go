package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/reports"
)

// pageFlags are --output, --format and --json.
type pageFlags struct {
	*output
	path, format string
}

var pageFormats = map[string]func(*reports.Page, io.Writer) error{
	"html": (*reports.Page).HTML, "htm": (*reports.Page).HTML, "markdown": (*reports.Page).Markdown, "md": (*reports.Page).Markdown,
}

func addPageFlags(cmd *cobra.Command) *pageFlags {
	f := &pageFlags{output: addOutputFlag(cmd)}
	cmd.Flags().StringVarP(&f.path, "output", "o", "", "write the report to this `file`, as HTML or Markdown by its extension")
	cmd.Flags().StringVar(&f.format, "format", "", "html or markdown, whatever the extension; without --output, print that")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		f.format = strings.ToLower(cmp.Or(f.format, strings.TrimPrefix(filepath.Ext(f.path), ".")))
		switch {
		case f.path == "" && f.format == "":
		case pageFormats[f.format] == nil:
			return errors.New("a report is HTML or Markdown: end --output in .html or .md, or give --format html or --format markdown")
		case f.path == "" && f.asJSON:
			return errors.New("--json and --format both print; give one, or send the report to --output")
		}
		return nil
	}
	return f
}

// write draws page where the flags say. If they ask for none, it prints text, or without text the page as Markdown.
func (f *pageFlags) write(value any, page *reports.Page, text func(io.Writer)) error {
	switch {
	case f.path != "":
		var drawn bytes.Buffer
		if err := pageFormats[f.format](page, &drawn); err != nil {
			return err
		}
		if err := os.WriteFile(f.path, drawn.Bytes(), 0o644); err != nil {
			return err
		}
		text = func(w io.Writer) { fmt.Fprintf(w, "%s\nThe report is in %s\n", printable(page.Decision()), f.path) }
	case !f.asJSON && (f.format != "" || text == nil):
		return pageFormats[cmp.Or(f.format, "markdown")](page, f.cmd.OutOrStdout())
	}
	return f.print(value, text)
}
