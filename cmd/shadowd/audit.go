package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
)

type auditResult struct {
	*shadow.Survey
	SourceReads int64         `json:"source_reads"`
	Findings    []api.Finding `json:"findings"`
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Judge every entry of the live cache, with no change to the app",
		Long: "Judge every entry that the app would serve. Exit 1 for a stale, divergent or malformed entry, or a namespace\n" +
			"that isn't configured; 3 if some could not be verified, or all have another version; and 2 for an error.",
		Args: cobra.NoArgs,
	}
	file, out := addConfigFlag(cmd), addOutputFlag(cmd)
	perSecond := cmd.Flags().Float64("rate", 0, "source reads a second (default verify.budget)")
	dryRun := cmd.Flags().Bool("dry-run", false, "count the keys and state the cost, without reading the source")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := file.load()
		if err != nil {
			return err
		}
		key, err := keyFromEnv()
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("rate") {
			if c.Verify.Budget = *perSecond; !(*perSecond > 0) {
				return errors.New("--rate must be above 0")
			}
		}
		go paceCollector(cmd.Context())
		auditor, err := daemon.NewAuditor(cmd.Context(), c, key)
		if err != nil {
			return err
		}
		defer auditor.Close()
		result := auditResult{Findings: []api.Finding{}}
		if result.Survey, err = auditor.Survey(cmd.Context()); err != nil {
			return fmt.Errorf("scan the live store: %w", err)
		}
		entries := float64(result.Current)
		fmt.Fprintf(cmd.ErrOrStderr(), "Judging %s takes about as many source reads, more where one is wrong: %s, and %s at %s a second.\n",
			human.Plural(result.Current, "entry"), human.Dollars(entries*c.Source.ReadPrice/100_000), human.Seconds(entries/c.Verify.Budget), human.Number(c.Verify.Budget))
		if !*dryRun {
			if err := result.judge(cmd, auditor); err != nil {
				return err
			}
		}
		return cmp.Or(out.print(result, result.write), result.exit())
	}
	return cmd
}

func (r *auditResult) judge(cmd *cobra.Command, auditor *daemon.Auditor) (err error) {
	total, sometimes := r.Current, rate.NewLimiter(rate.Every(2*time.Second), 1)
	sometimes.Allow()
	r.Survey, err = auditor.Audit(cmd.Context(), func(s *shadow.Survey) {
		if sometimes.Allow() {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s of %s, %s wrong\n", human.Count(s.Judged()+s.Expired), human.Count(total), human.Count(s.Wrong()))
		}
	})
	r.Findings, r.SourceReads = auditor.Findings()
	if saveErr := auditor.Save(cmd.Context()); saveErr != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "The findings were not saved, so gates and `inspect` won't see them:", saveErr)
	}
	return err
}

func (r *auditResult) exit() error {
	switch {
	case r.Wrong()+r.Malformed > 0 || len(r.Unconfigured) > 0:
		return exitFailed
	case r.Verdicts[api.Unverified] > 0, r.isOtherVersion():
		return exitInconclusive
	}
	return nil
}

func (r *auditResult) isOtherVersion() bool { return r.Current == 0 && len(r.Abandoned) > 0 }

func (r *auditResult) write(w io.Writer) {
	fmt.Fprintf(w, "keys\t%s\nverdicts\t%s\nexpired\t%s\nmalformed\t%s\nsource reads\t%s\n",
		human.Count(r.Keys), verdictList(r.Verdicts), human.Count(r.Expired), human.Count(r.Malformed), human.Count(r.SourceReads))
	for _, prefix := range slices.Sorted(maps.Keys(r.Abandoned)) {
		fmt.Fprintf(w, "abandoned version\t%s under %s\n", human.Plural(r.Abandoned[prefix], "key"), prefix)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Unconfigured)) {
		fmt.Fprintf(w, "not configured\t%s of %s, which nothing checks\n", human.Plural(r.Unconfigured[name], "key"), printable(name))
	}
	if r.Keys == 0 {
		fmt.Fprintln(w, "Nothing was judged, as the live store holds no cache key. Is the cache on, and live.url the app's?")
	}
	if r.isOtherVersion() {
		fmt.Fprintln(w, "Nothing was judged, as every key has another version. Is live.global_version the app's?")
	}
	if len(r.Findings) > 0 {
		fmt.Fprintln(w)
		writeFindings(w, r.Findings)
	}
}

func verdictList(counts map[api.Verdict]int64) string {
	var parts []string
	for _, verdict := range api.Verdicts {
		if counts[verdict] > 0 {
			parts = append(parts, human.Count(counts[verdict])+" "+string(verdict))
		}
	}
	if parts == nil {
		return "none"
	}
	return strings.Join(parts, ", ")
}
