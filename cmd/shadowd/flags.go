package main

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/secret"
)

const defaultConfigPath = "shadowd.yaml"

// configFlag is --config.
type configFlag struct{ path string }

func addConfigFlag(cmd *cobra.Command) *configFlag {
	f := new(configFlag)
	cmd.Flags().StringVarP(&f.path, "config", "c", os.Getenv("SHADOWD_CONFIG"), "the configuration `file` (default $SHADOWD_CONFIG, or "+defaultConfigPath+")")
	return f
}

// exists reports whether a file was named, or the default one is there.
func (f *configFlag) exists() bool {
	_, err := os.Stat(defaultConfigPath)
	return f.path != "" || err == nil
}

func (f *configFlag) load() (*config.Config, error) {
	return config.Load(cmp.Or(f.path, defaultConfigPath), nil)
}

// loadOn puts the configuration on embedded stores. Without a file, it is the starter.
func (f *configFlag) loadOn(embedded *sandbox.Sandbox) (*config.Config, error) {
	if !f.exists() {
		return config.Load("", embedded)
	}
	return config.Load(cmp.Or(f.path, defaultConfigPath), embedded)
}

func keyFromEnv() (*secret.Key, error) { return secret.New(os.Getenv(secret.Variable)) }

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

// waitFlag is --wait, with or without a time limit.
type waitFlag struct{ limit time.Duration }

func addWaitFlag(cmd *cobra.Command, until string) *waitFlag {
	f := new(waitFlag)
	cmd.Flags().DurationVar(&f.limit, "wait", 0, "wait "+until+", for at most this long")
	cmd.Flags().Lookup("wait").NoOptDefVal = "30m"
	return f
}

// take removes the limit from args, where it was written as `--wait 10m`.
func (f *waitFlag) take(args []string) (rest []string) {
	for _, arg := range args {
		if limit, err := time.ParseDuration(arg); err == nil && f.limit > 0 {
			f.limit = limit
		} else {
			rest = append(rest, arg)
		}
	}
	return rest
}

// poll calls try until it is done, the limit passes or the command is interrupted, and returns its last error.
func (f *waitFlag) poll(cmd *cobra.Command, try func() (done bool, err error)) error {
	deadline := time.Now().Add(f.limit)
	for interval := 500 * time.Millisecond; ; interval = min(interval*5/4, 15*time.Second) {
		done, err := try()
		if done || !time.Now().Before(deadline) {
			return err
		}
		select {
		case <-cmd.Context().Done():
			return err
		case <-time.After(min(interval, time.Until(deadline))):
		}
	}
}
