package main

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/secret"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the configuration, and try each connection",
		Long:  "Validate the configuration, and try each connection. With --env, name the traps in the app's flags instead of connecting.\nExit 1 for a failed connection or a trap, and 2 for a bad file.",
		Args:  cobra.NoArgs,
	}
	file, out := addConfigFlag(cmd), addOutputFlag(cmd)
	envPath := cmd.Flags().String("env", "", "the app's environment `file`, of NAME=value lines")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := file.load()
		if err != nil {
			return err
		}
		found := []daemon.Diagnosis{{Subject: "config", Status: daemon.StatusOK, Detail: human.Plural(len(c.Namespaces), "namespace") + ", " + human.Plural(len(c.Stages), "stage")}}
		var more []daemon.Diagnosis
		if *envPath != "" {
			more, err = diagnoseFlags(c, *envPath)
		} else {
			more, err = diagnoseConnections(cmd, c)
		}
		if err != nil {
			return err
		}
		found = append(found, more...)
		ok := !slices.ContainsFunc(found, func(d daemon.Diagnosis) bool { return d.Status == daemon.StatusError })
		err = out.print(map[string]any{"ok": ok, "checks": found}, func(w io.Writer) {
			for _, d := range found {
				fmt.Fprintf(w, "%s\t%s\t%s\n", d.Status, d.Subject, printable(d.Detail))
			}
		})
		if err == nil && !ok {
			return exitFailed
		}
		return err
	}
	return cmd
}

func diagnoseConnections(cmd *cobra.Command, c *config.Config) (found []daemon.Diagnosis, err error) {
	if _, err := keyFromEnv(); err != nil {
		found = append(found, daemon.Diagnosis{Subject: secret.Variable, Status: daemon.StatusWarning, Detail: err.Error()})
	}
	conns, err := daemon.Connect(cmd.Context(), c)
	if err != nil {
		return nil, err
	}
	defer conns.Close()
	return append(found, conns.Diagnose(cmd.Context(), c)...), nil
}

func diagnoseFlags(c *config.Config, path string) (found []daemon.Diagnosis, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	env, err := config.ReadFlags(path, file)
	if err != nil {
		return nil, err
	}
	for _, trap := range c.Traps(env) {
		found = append(found, daemon.Diagnosis{Subject: printable(trap.Flag), Status: daemon.StatusError, Detail: trap.Problem})
	}
	switch {
	case len(env) == 0:
		found = append(found, daemon.Diagnosis{Subject: "flags", Status: daemon.StatusWarning, Detail: path + " sets no cache flag, so the cache is off unless they are set elsewhere"})
	case found == nil:
		found = append(found, daemon.Diagnosis{Subject: "flags", Status: daemon.StatusOK, Detail: "no trap in " + human.Plural(len(env), "flag")})
	}
	return found, nil
}
