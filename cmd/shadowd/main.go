// Command shadowd proves which reads of a Firestore cache were stale, and gates the cache's rollout.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// exitCode ends a command that has already printed its answer.
type exitCode int

func (code exitCode) Error() string { return fmt.Sprint("exit status ", int(code)) }

const (
	exitFailed       exitCode = 1
	exitError        exitCode = 2
	exitInconclusive exitCode = 3
)

// release is set by the release build.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

func main() {
	// One interrupt lets a command drain and clean up. A second ends it at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "shadowd",
		Short:         "Prove which reads of a Firestore cache were stale, and gate its rollout",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		demoCommand(),
		initCommand(),
		checkCommand(),
		serveCommand(),
		auditCommand(),
		inspectCommand(),
		gateCommand(),
		loadCommand(),
		reportCommand(),
		planCommand(),
		rollbackCommand(),
		alertsCommand(),
		storeCommand(),
		versionCommand(),
	)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if code, answered := errors.AsType[exitCode](err); answered || err == nil {
		return int(code)
	}
	fmt.Fprintln(stderr, "shadowd:", err)
	return int(exitError)
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
	out := addOutputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return out.print(map[string]string{"version": version()}, func(w io.Writer) { fmt.Fprintln(w, "shadowd", version()) })
	}
	return cmd
}
