package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/gate"
)

type rollbackResult struct {
	Flags    []string        `json:"flags"`
	Progress []gate.Rollback `json:"progress,omitempty"`
}

func rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback NAMESPACE | all",
		Short: "Print every flag that turns a cache off, and watch it go off",
		Long: "Print every flag that turns a cache off. With --wait, name the revisions that still serve hits, and then\n" +
			"say when it is safe to enable again. Exit 3 if the cache is not seen to go off in time.",
		Args: cobra.RangeArgs(1, 2),
	}
	file, from, out, wait := addConfigFlag(cmd), addRemoteFlag(cmd), addOutputFlag(cmd), addWaitFlag(cmd, "until no revision reads the cache")
	quiet := cmd.Flags().Duration("quiet", 30*time.Second, "how long reads must all have had the cache off")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args = wait.take(args); len(args) != 1 {
			return errors.New("name one namespace, or all; " + waitNeedsUnit)
		}
		ttls, err := rollbackTTLs(cmd, file, from)
		if err != nil {
			return err
		}
		var result rollbackResult
		names := args
		if _, known := ttls[args[0]]; !known {
			if names = slices.Sorted(maps.Keys(ttls)); args[0] != "all" {
				return fmt.Errorf("name one of %s, or all", strings.Join(names, ", "))
			}
			result.Flags = append(result.Flags, fscache.GlobalFlag+"=false")
		}
		for _, name := range names {
			result.Flags = append(result.Flags, fscache.NamespaceFlag(name)+"=false")
		}
		if !out.asJSON {
			fmt.Fprintf(cmd.OutOrStdout(), "# Set these on every instance. %s=false alone leaves on each namespace whose own flag is true.\n%s\n",
				fscache.GlobalFlag, strings.Join(result.Flags, "\n"))
		}
		if wait.limit > 0 {
			if err := wait.poll(cmd, func() (bool, error) { return result.watch(cmd, from, names, ttls, *quiet) }); err != nil {
				return err
			}
		}
		if err := out.print(result, result.write); err != nil || result.isOff() {
			return err
		}
		return exitInconclusive
	}
	return cmd
}

// rollbackTTLs prefers the file, so that the flags can be printed while the daemon is down. Nor does a broken file stop them.
func rollbackTTLs(cmd *cobra.Command, file *configFlag, from *remote) (map[string]time.Duration, error) {
	c, fileErr := file.load()
	if fileErr == nil {
		return configuredTTLs(c), nil
	}
	if file.exists() {
		fmt.Fprintf(cmd.ErrOrStderr(), "Asking the daemon for the namespaces, as the configuration can't be used: %v\n", fileErr)
	}
	ttls, err := from.ttls(cmd.Context())
	if err != nil {
		return nil, fmt.Errorf("give --config or --url, to name the namespaces: %w", err)
	}
	return ttls, nil
}

func (r *rollbackResult) watch(cmd *cobra.Command, from *remote, names []string, ttls map[string]time.Duration, quiet time.Duration) (done bool, err error) {
	before := r.Progress
	r.Progress = nil
	for i, name := range names {
		var serving api.Serving
		if err := from.call(cmd.Context(), "/v1/namespaces/"+name+"/serving", nil, &serving); err != nil {
			return isPermanent(err), err
		}
		now := gate.RollbackOf(serving, ttls[name], quiet)
		if r.Progress = append(r.Progress, now); !now.Off && (i >= len(before) || before[i].Message != now.Message) {
			fmt.Fprintln(cmd.ErrOrStderr(), printable(now.Message))
		}
	}
	return r.isOff(), nil
}

func (r *rollbackResult) isOff() bool {
	return !slices.ContainsFunc(r.Progress, func(p gate.Rollback) bool { return !p.Off })
}

func (r *rollbackResult) write(w io.Writer) {
	for _, progress := range r.Progress {
		fmt.Fprintln(w, "#", printable(progress.Message))
	}
}
