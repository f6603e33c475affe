package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/gate/state"
	"github.com/shadowd/shadowd/shadow/secret"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

const (
	listedFindings = 20
	clockFormat    = "2006-01-02 15:04:05.000"
)

type inspection struct {
	Findings []inspected `json:"findings"`
	// Now is the entity's live entries, judged just now.
	Now []api.CheckReply `json:"now,omitempty"`
	// OtherSecret is set when every stored finding was sealed with another secret, so that no id can find one.
	OtherSecret bool `json:"other_secret,omitempty"`
}

type inspected struct {
	api.Finding
	EntityID string `json:"entity_id,omitempty"`
	Fix      string `json:"fix"`
}

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [FINDING | [NAMESPACE] ENTITY]",
		Short: "Show the timeline of a finding or an entity, and what to fix",
		Long: "Show the timeline of a finding or an entity, and what to fix. Without an argument, list the latest findings.\n" +
			"ENTITY is an id, or the digest that a finding shows. Ids need $" + secret.Variable + ".\n" +
			"It asks a daemon, or reads the state Redis of a configuration: the first of --url, --config or $SHADOWD_CONFIG,\n" +
			"$SHADOWD_URL and ./shadowd.yaml. With a configuration, it also judges an id's live entries now.",
		Args: cobra.MaximumNArgs(2),
	}
	file, from, out := addConfigFlag(cmd), addRemoteFlag(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var c *config.Config
		var all api.Findings
		if from.url != "" || !file.exists() || (file.path == "" && os.Getenv("SHADOWD_URL") != "") {
			err = from.call(cmd.Context(), fmt.Sprint("/v1/findings?limit=", math.MaxInt32), nil, &all)
		} else if c, err = file.load(); err == nil {
			all.Findings, err = storedFindings(cmd.Context(), c)
		}
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return out.print(all, func(w io.Writer) { writeFindings(w, all.Findings) })
		}
		if len(args) == 2 {
			if err := checkNamespace(cmd.Context(), c, from, args[0]); err != nil {
				return err
			}
		}
		result, err := inspect(cmd.Context(), c, all.Findings, args)
		if err != nil {
			return err
		}
		return out.print(result, result.write)
	}
	return cmd
}

// checkNamespace keeps a misspelt namespace from looking like one without findings. Without c, it asks the daemon.
func checkNamespace(ctx context.Context, c *config.Config, from *remote, name string) (err error) {
	var ttls map[string]time.Duration
	if c != nil {
		ttls = configuredTTLs(c)
	} else if ttls, err = from.ttls(ctx); err != nil {
		return err
	}
	if _, known := ttls[name]; !known {
		return fmt.Errorf("no such namespace; those configured are: %s", strings.Join(slices.Sorted(maps.Keys(ttls)), ", "))
	}
	return nil
}

func storedFindings(ctx context.Context, c *config.Config) (findings []api.Finding, err error) {
	client, err := redisstore.Dial(c.State.URL)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	err = state.New(client).Update(ctx, state.Once{}, func(book *gate.Book) error {
		findings = book.Findings(math.MaxInt, func(*api.Finding) bool { return true })
		return nil
	})
	return findings, err
}

func inspect(ctx context.Context, c *config.Config, findings []api.Finding, args []string) (*inspection, error) {
	subject, result := args[len(args)-1], &inspection{Findings: []inspected{}}
	inNamespace := func(name string) bool { return len(args) == 1 || name == args[0] }
	key, keyErr := keyFromEnv()
	digest := subject
	if !slices.ContainsFunc(findings, func(f api.Finding) bool { return f.ID == subject || f.Entity == subject }) {
		if keyErr != nil {
			return nil, fmt.Errorf("no finding has that id; to look up an entity's id, %w", keyErr)
		}
		digest = key.Digest(subject).String()
		result.OtherSecret = len(findings) > 0 && !slices.ContainsFunc(findings, func(f api.Finding) bool {
			_, err := key.OpenID(f.SealedID)
			return err == nil
		})
		if c != nil && c.Live.URL != "" {
			fresh, err := result.checkNow(ctx, c, key, subject, inNamespace)
			if err != nil {
				return nil, err
			}
			findings = append(findings, slices.DeleteFunc(fresh, func(f api.Finding) bool {
				return slices.ContainsFunc(findings, func(known api.Finding) bool { return known.ID == f.ID })
			})...)
		}
	}
	for _, f := range findings {
		if (f.ID == subject || f.Entity == digest) && inNamespace(f.Namespace) {
			one := inspected{Finding: f, Fix: f.Fix()}
			if keyErr == nil {
				one.EntityID, _ = key.OpenID(f.SealedID) // another secret leaves it sealed
			}
			result.Findings = append(result.Findings, one)
		}
	}
	return result, nil
}

func (result *inspection) checkNow(ctx context.Context, c *config.Config, key *secret.Key, id string, wanted func(string) bool) ([]api.Finding, error) {
	var requests []api.CheckRequest
	for _, ns := range c.Namespaces {
		if wanted(ns.Name) {
			requests = append(requests, api.CheckRequest{Namespace: ns.Name, ID: id})
		}
	}
	auditor, err := daemon.NewAuditor(ctx, c, key)
	if err != nil {
		return nil, err
	}
	defer auditor.Close()
	result.Now, err = auditor.Check(ctx, requests)
	findings, _ := auditor.Findings()
	return findings, err
}

func (result *inspection) write(w io.Writer) {
	if result.OtherSecret {
		fmt.Fprintf(w, "The stored findings were sealed with another %s, so an entity's id can't find them. Export the daemon's.\n", secret.Variable)
	} else if len(result.Findings) == 0 {
		fmt.Fprintln(w, "No finding has that id or entity.")
	}
	for _, f := range result.Findings {
		f.write(w)
		fmt.Fprintln(w)
	}
	for _, now := range result.Now {
		fmt.Fprintf(w, "now\t%s\t%s\n", now.Namespace, strings.Join(strings.Fields(fmt.Sprintln(now.Result, now.Verdict, now.Cause, now.Error)), " "))
	}
}

func (f *inspected) write(w io.Writer) {
	entity := f.Entity + " (its id opens with the daemon's " + secret.Variable + ")"
	if f.EntityID != "" {
		entity = printable(f.EntityID)
	}
	fmt.Fprintf(w, "Finding %s: %s in %s, %s mode\n", f.ID, f.Verdict, f.Namespace, f.Mode)
	for _, row := range [][2]string{
		{"entity", entity}, {"cause", string(f.Cause)}, {"access", string(f.Access)}, {"fields", strings.Join(f.Fields, ", ")},
		{"revision", printable(f.Revision)}, {"trace", f.TraceID},
	} {
		if row[1] != "" {
			fmt.Fprintf(w, "  %s\t%s\n", row[0], row[1])
		}
	}
	last := "the wrong value was read"
	moments := slices.Clone(f.Timeline)
	if f.Reads > 1 {
		moments = append(moments, api.Moment{At: f.FirstAt, What: "read", Detail: "the first wrong read"})
		last = "the last of " + human.Plural(f.Reads, "wrong read")
	}
	if f.Verdict == api.Stale {
		last += ", " + age(f.Finding) + " after the write"
	}
	moments = append(moments, api.Moment{At: f.At, What: "read", Detail: last})
	slices.SortStableFunc(moments, func(a, b api.Moment) int { return a.At.Compare(b.At) })
	fmt.Fprintln(w, "Timeline, in UTC:")
	for _, m := range moments {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", m.At.UTC().Format(clockFormat), m.What, m.Detail)
	}
	fmt.Fprintln(w, "Fix:", f.Fix)
}

func age(f api.Finding) string {
	switch {
	case f.Verdict != api.Stale:
		return "-"
	case f.AgeIsLowerBound:
		return "at least " + human.Seconds(f.AgeSeconds)
	}
	return human.Seconds(f.AgeSeconds)
}

func writeFindings(w io.Writer, findings []api.Finding) {
	if len(findings) == 0 {
		fmt.Fprintln(w, "No findings.")
		return
	}
	fmt.Fprintln(w, "FINDING\tLAST READ (UTC)\tNAMESPACE\tMODE\tVERDICT\tCAUSE\tAGE\tREADS\tACCESS")
	for _, f := range findings[:min(len(findings), listedFindings)] {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", f.ID, f.At.UTC().Format(time.DateTime), f.Namespace, f.Mode, f.Verdict, f.Cause, age(f), human.Count(f.Reads), f.Access)
	}
	if more := len(findings) - listedFindings; more > 0 {
		fmt.Fprintf(w, "and %s more, which --json lists.\n", human.Count(more))
	}
	fmt.Fprintln(w, "`shadowd inspect FINDING` shows a timeline, and what to fix.")
}
