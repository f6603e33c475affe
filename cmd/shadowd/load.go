package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/loadgen/workload"
)

type loadFlags struct {
	opts    loadgen.Options
	target  *loadTarget
	out     *resultOutput
	faults  map[string]int
	findMax time.Duration
	// changed holds the flags that override the workload.
	changed workload.Workload
}

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load [PRESET | FILE]",
		Short: "Load-test the cache, plant its faults and score the daemon",
		Long: "Load-test the cache as a fleet of app instances, on embedded stores unless --url or --staging names others.\n" +
			"It writes only test entities, and removes them. Exit 1 if the run fails.\n\nPresets: " + strings.Join(workload.Presets(), ", "),
		Args: cobra.MaximumNArgs(1),
	}
	f := &loadFlags{target: addLoadTargetFlags(cmd), out: addResultFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.opts.Mode), "mode", string(loadgen.Compare), "the cache `off`, on, compare (both), or check (the daemon's /v1/check)")
	flags.Float64Var(&f.changed.Rate, "rate", 0, "reads a second, in place of the workload's rate or stages")
	flags.DurationVar(&f.changed.Duration, "duration", 0, "how long to run, in place of the workload's")
	flags.IntVar(&f.changed.Entities, "entities", 0, "how many test entities, in place of the workload's")
	flags.StringSliceVar(&f.changed.Namespaces, "namespace", nil, "the namespaces to read, in place of the workload's")
	flags.Uint64Var(&f.changed.Seed, "seed", 0, "the schedule's seed, in place of the workload's")
	flags.StringToIntVar(&f.faults, "fault", nil, "episodes to plant, as in fill_race=10,missed_invalidation=5")
	flags.StringVar(&f.opts.Trace, "replay", "", "replay this `file`: a recording, or a CacheLib or Twitter trace")
	flags.Float64Var(&f.opts.Speed, "speed", 1, "how many times faster to replay")
	flags.DurationVar(&f.findMax, "find-max", 0, "find the highest rate whose p99 is within this `latency`")
	flags.StringVar(&f.opts.Run, "run", "", "the test run's `name` (default a random one)")
	flags.StringVar(&f.opts.Revision, "revision", "", "the app's revision, as findings show it")
	flags.StringVar(&f.opts.AllowProject, "allow-project", "", "write test entities to this real Firestore `project`")
	flags.IntVar(&f.opts.Concurrency, "concurrency", loadgen.DefaultConcurrency, "the most calls in flight to each store")
	flags.DurationVar(&f.opts.LateAfter, "late-after", loadgen.DefaultLateAfter, "fail if an operation begins this long past its time")
	cmd.RunE = f.run
	cmd.AddCommand(loadMergeCommand())
	return cmd
}

func (f *loadFlags) workload(cmd *cobra.Command, args []string) (w workload.Workload, err error) {
	name := "steady"
	if len(args) > 0 {
		name = args[0]
	} else if f.opts.Trace != "" {
		name = "replay"
	}
	if w, err = workload.Load(name); err != nil {
		return w, err
	}
	given := cmd.Flags().Changed
	switch {
	case len(w.Stages) > 0 && given("rate") != given("duration"):
		return w, fmt.Errorf("workload %s has stages: give both --rate and --duration to replace them", w.Name)
	case f.opts.Speed <= 0 || (given("speed") && f.opts.Trace == ""):
		return w, errors.New("--speed must be above 0, and goes with --replay")
	}
	for flag, override := range map[string]func(){
		"rate":      func() { w.Rate, w.Stages = f.changed.Rate, nil },
		"duration":  func() { w.SetDuration(f.changed.Duration) },
		"entities":  func() { w.Entities = f.changed.Entities },
		"namespace": func() { w.Namespaces, w.Risk = f.changed.Namespaces, "" },
		"seed":      func() { w.Seed = f.changed.Seed },
		"fault":     func() { w.Faults = map[workload.Fault]int{} },
	} {
		if given(flag) {
			override()
		}
	}
	for fault, episodes := range f.faults {
		w.Faults[workload.Fault(fault)] = episodes
	}
	return w, w.Check()
}

func (f *loadFlags) run(cmd *cobra.Command, args []string) (err error) {
	opts := f.opts
	if opts.Workload, err = f.workload(cmd, args); err != nil {
		return err
	}
	if err := f.out.check(); err != nil {
		return err
	}
	stop, err := f.target.open(cmd.Context(), &opts)
	if err != nil {
		return err
	}
	defer stop()
	opts.Progress = cmd.ErrOrStderr()
	if cmd.Flags().Changed("find-max") {
		return f.search(cmd.Context(), opts)
	}
	result, err := loadgen.Run(cmd.Context(), opts)
	switch {
	case result == nil && errors.Is(err, context.Canceled):
		return fmt.Errorf("interrupted before the run began: %w", err)
	case result == nil:
		return err
	case err != nil:
		_ = f.out.finish(result, result) // err says more
		return err
	}
	return f.out.finish(result, result)
}

func (f *loadFlags) search(ctx context.Context, opts loadgen.Options) error {
	capacity, err := loadgen.FindCapacity(ctx, opts, f.findMax)
	if capacity == nil {
		return err
	}
	if err = cmp.Or(err, f.out.finish(capacity, capacity.Best)); err == nil && capacity.Interrupted {
		return exitFailed
	}
	return err
}

func loadMergeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "merge FILE...", Short: "Add up the result files of runs on several machines", Args: cobra.MinimumNArgs(1)}
	out := addResultFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		var results []*loadgen.Result
		for _, path := range paths {
			result, err := readLoadResult(path)
			if err != nil {
				return err
			}
			results = append(results, result)
		}
		merged, err := loadgen.Merge(results...)
		if err != nil {
			return err
		}
		return out.finish(merged, merged)
	}
	return cmd
}

func readLoadResult(path string) (*loadgen.Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	result, err := loadgen.ReadResult(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// resultOutput is --json and --out.
type resultOutput struct {
	*output
	path string
}

func addResultFlags(cmd *cobra.Command) *resultOutput {
	out := &resultOutput{output: addOutputFlag(cmd)}
	cmd.Flags().StringVar(&out.path, "out", "", "keep the result, with its histograms, in this `file`")
	return out
}

// check finds a mistyped path before a long run depends on it.
func (o *resultOutput) check() error {
	if info, err := os.Stat(o.path); err == nil && info.IsDir() {
		return fmt.Errorf("--out must name a file, and %s is a folder", o.path)
	}
	if _, err := os.Stat(filepath.Dir(o.path)); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// finish prints shown and keeps result, which is nil if no run passed.
func (o *resultOutput) finish(shown fmt.Stringer, result *loadgen.Result) error {
	err := o.print(shown, func(w io.Writer) { fmt.Fprintln(w, shown) })
	if err == nil && o.path != "" && result != nil {
		var text []byte
		if text, err = json.MarshalIndent(result, "", "  "); err == nil {
			err = os.WriteFile(o.path, append(text, '\n'), 0o644)
		}
	}
	if err == nil && (result == nil || len(result.Failures) > 0) {
		return exitFailed
	}
	return err
}
