package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/daemon/config"
)

//go:embed demo.yaml
var demoConfig []byte

const demoSourceDelay = 8 * time.Millisecond

// demo tells one rollout's story. All that it prints comes from the daemon, through the API that users call.
type demo struct {
	*remote
	daemon *daemon.Daemon
	opts   daemon.Options
	out    *output

	faulty, fixed, live api.Gates
	findings            []api.Finding
	reportPath          string
}

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Watch a faulty cache fail its gate, and the fixed one pass, on embedded stores", Args: cobra.NoArgs}
	out := addOutputFlag(cmd)
	path := cmd.Flags().StringP("output", "o", "shadowd-report.html", "write the report to this `file`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		running, opts, stop, err := startSandboxDaemon(cmd.Context(), func(embedded *sandbox.Sandbox) (*config.Config, error) {
			return config.Parse("demo.yaml", bytes.NewReader(demoConfig), os.LookupEnv, embedded)
		})
		if err != nil {
			return err
		}
		defer stop()
		opts.Sandbox.DelayReads(demoSourceDelay)
		d := &demo{remote: &remote{running.URL()}, daemon: running, opts: opts, out: out}
		if d.reportPath, err = filepath.Abs(*path); err != nil {
			return err
		}
		for _, act := range []func(context.Context) error{d.runFaultyApp, d.runFixedApp, d.turnCacheOn, d.writeReport} {
			if err := act(cmd.Context()); err != nil {
				return err
			}
		}
		return out.print(map[string]any{"faulty": d.faulty, "findings": d.findings, "fixed": d.fixed, "live": d.live, "report": d.reportPath}, func(w io.Writer) {
			fmt.Fprintln(w, "\nThe report is in", d.reportPath)
		})
	}
	return cmd
}

func (d *demo) say(text func(io.Writer)) {
	if !d.out.asJSON {
		_ = d.out.print(nil, text)
	}
}

func (d *demo) runFaultyApp(ctx context.Context) (err error) {
	d.say(func(w io.Writer) {
		fmt.Fprintf(w, "This runs on an embedded Redis and Firestore, with %v added to each source read.\n\n", demoSourceDelay)
		fmt.Fprintln(w, "1. An app mirrors its reads, with its cache still off. One of its write paths forgets to invalidate.")
	})
	faults := map[workload.Fault]int{workload.MissedInvalidation: 15, workload.CleanChange: 30}
	if d.faulty, err = d.runApp(ctx, "v1", loadgen.CacheOff, faults, "user_language"); err != nil {
		return err
	}
	var found api.Findings
	if err := d.call(ctx, "/v1/findings", nil, &found); err != nil || len(found.Findings) == 0 {
		return errors.Join(errors.New("the planted fault gave no finding"), err)
	}
	d.findings = found.Findings
	latest := inspected{Finding: d.findings[0], Fix: d.findings[0].Fix()}
	latest.EntityID, err = d.opts.Key.OpenID(latest.SealedID)
	d.say(func(w io.Writer) {
		fmt.Fprintf(w, "\n%s\n\nThe latest of %s:\n", d.faulty.Gates[0].Summary, human.Plural(len(d.findings), "finding"))
		latest.write(w)
	})
	return err
}

var demoCleanChanges = map[workload.Fault]int{workload.CleanChange: 300}

func (d *demo) runFixedApp(ctx context.Context) (err error) {
	d.say(func(w io.Writer) {
		fmt.Fprintln(w, "\n2. The write path is fixed, and the evidence is reset. BYOK reads are now mirrored too.")
	})
	if err := d.call(ctx, stagePath("enable-language")+"/reset", api.ResetRequest{Reason: "v2 invalidates on every write path"}, new(api.Gate)); err != nil {
		return err
	}
	if d.fixed, err = d.runApp(ctx, "v2", loadgen.CacheOff, demoCleanChanges, "user_language", "user_byok"); err == nil {
		d.say(func(w io.Writer) { fmt.Fprintf(w, "\n%s\n", d.fixed.Gates[0].Summary) })
	}
	return err
}

func (d *demo) turnCacheOn(ctx context.Context) (err error) {
	d.say(func(w io.Writer) {
		fmt.Fprintln(w, "\n3. The language cache goes on, and what it really serves is judged.")
	})
	if d.live, err = d.runApp(ctx, "v2", loadgen.CacheOn, demoCleanChanges, "user_language"); err == nil {
		d.say(func(w io.Writer) { fmt.Fprintf(w, "\n%s\n%s\n", d.live.Gates[1].Summary, d.live.Gates[2].Summary) })
	}
	return err
}

// runApp serves four seconds of traffic, and returns the gates once all is judged.
func (d *demo) runApp(ctx context.Context, revision string, mode loadgen.Mode, faults map[workload.Fault]int, namespaces ...string) (gates api.Gates, err error) {
	c, traffic := d.opts.Config, workload.Default()
	traffic.Name, traffic.Namespaces, traffic.Faults = "demo", namespaces, faults
	traffic.Rate, traffic.Duration, traffic.Entities, traffic.Changes = 1000*float64(len(namespaces)), 4*time.Second, 500, 0
	result, err := loadgen.Run(ctx, loadgen.Options{
		Workload: traffic, Mode: mode, Namespaces: c.Namespaces, Source: c.Target(), RedisURL: c.Live.URL,
		DaemonURL: d.url, Revision: revision, Verify: c.Verify, ReadPrice: c.Source.ReadPrice,
	})
	if err = errors.Join(err, d.daemon.AwaitVerdicts(ctx)); err == nil {
		err = d.call(ctx, "/v1/gates", nil, &gates)
	}
	if err != nil {
		return gates, err
	}
	arm, judged := result.Off, api.ModeShadow
	if mode == loadgen.CacheOn {
		arm, judged = result.On, api.ModeLive
	}
	d.say(func(w io.Writer) {
		fmt.Fprintf(w, "\n  cache %s\t%s, median %s, p99 %s\n", mode, human.Plural(arm.Reads, "read"), human.Seconds(arm.Latency.P50.Seconds), human.Seconds(arm.Latency.P99.Seconds))
		for _, gate := range gates.Gates {
			if c := gate.Coverage[0]; gate.Mode == judged && c.Hits > 0 {
				fmt.Fprintf(w, "  %s\t%s hit rate %s; %s\n", c.Namespace, judged, human.Share(human.Ratio(c.Hits, c.Reads)), verdictList(c.Verdicts))
			}
		}
	})
	return gates, nil
}

func (d *demo) writeReport(ctx context.Context) error {
	var rollout reports.Rollout
	var html bytes.Buffer
	if err := d.call(ctx, "/v1/report", nil, &rollout); err != nil {
		return err
	}
	if err := rollout.Page().HTML(&html); err != nil {
		return err
	}
	return os.WriteFile(d.reportPath, html.Bytes(), 0o644)
}
