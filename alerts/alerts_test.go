package alerts_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/shadowd/shadowd/alerts"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/daemon/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shadowdAlerts(t *testing.T, configText string, args ...string) (string, error) {
	output, err := testenv.Shadowd(t, append([]string{"alerts", "--config", testenv.WriteFile(t, "shadowd.yaml", configText)}, args...)...).CombinedOutput()
	return string(output), err
}

func parseRules(t *testing.T, text string) []alerts.Rule {
	var file alerts.File
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	return file.Groups[0].Rules
}

func committedAlerts(t *testing.T) (all []alerts.Rule) {
	for _, rule := range parseRules(t, string(must(os.ReadFile("rules.yaml")))) {
		if rule.Alert != "" {
			all = append(all, rule)
		}
	}
	return all
}

func TestCommittedFilesAreCurrent(t *testing.T) {
	for _, format := range []string{"rules", "prometheusrule"} {
		if must(shadowdAlerts(t, string(config.Starter), "--format", format)) != string(must(os.ReadFile(format+".yaml"))) {
			t.Errorf("%s.yaml is out of date: run go generate ./alerts", format)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for flag, want := range map[string]string{"--format=json": "rules or prometheusrule", "--runbook=runbook.md": "must be a URL", "--runbook=https://wiki.example/{{x}}": "braces"} {
		if output, err := shadowdAlerts(t, string(config.Starter), flag); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: %v: %s", flag, err, output)
		}
	}
}

func TestLimitsAreTheStrictestOfTheStages(t *testing.T) {
	text := must(shadowdAlerts(t, `
source: {project: p}
shadow: {url: "redis://127.0.0.1:1/1"}
namespaces:
  staged: {document: "users/{id}", fields: [a], value: "doc.?a.orValue(0)", ttl: 60s, risk: low}
  unstaged: {document: "users/{id}", fields: [b], value: "doc.?b.orValue(0)", ttl: 60s}
  controlled: {document: "users/{id}", fields: [c], value: "doc.?c.orValue(0)", ttl: 60s, risk: low}
stages:
  - {name: compare, namespaces: [controlled], mode: control, max_control_mismatch: 0.05, max_silence: 1h, max_errors: 0.5}
  - {name: deploy, namespaces: [staged], mode: control, max_control_mismatch: 0}
  - {name: enable, namespaces: [staged], max_stale: 0.03, min_hit_rate: 0.7, max_errors: 0.04}
  - {name: monitor, namespaces: [staged], mode: live, max_stale: 0.02, max_errors: 0.05, max_silence: 2m}
`))
	got := map[string]string{}
	for _, rule := range parseRules(t, text) {
		got[rule.Labels["namespace"]+" "+strings.TrimPrefix(rule.Record, "namespace:shadowd_limit:")] = rule.Expr
	}
	for limit, want := range map[string]string{
		"staged max_stale": "0.02", "staged min_hit_rate": "0.7", "staged max_errors": "0.04", "staged max_control_mismatch": "0", "staged max_silence": "120",
		"controlled max_control_mismatch": "0.05", "controlled max_silence": "3600", "controlled max_errors": "0.01",
		"unstaged max_stale": "1e-05",
	} {
		if got[limit] != "vector("+want+")" {
			t.Errorf("%s is %s, want %s", limit, got[limit], want)
		}
	}
}

func TestEachAlertLinksToAnEntryThatEndsInACommand(t *testing.T) {
	entries := map[string]string{}
	for _, entry := range strings.Split(string(must(os.ReadFile("../docs/runbook.md"))), "\n## ")[1:] {
		heading, body, _ := strings.Cut(entry, "\n")
		entries[alerts.DefaultRunbook+"#"+strings.ToLower(heading)] = body
	}
	lastCommand := regexp.MustCompile("(?m)^shadowd ([a-z]+).*\n```\\s*\\z")
	for _, rule := range committedAlerts(t) {
		command := lastCommand.FindStringSubmatch(entries[rule.Annotations["runbook_url"]])
		if command == nil {
			t.Errorf("%s has no runbook entry that ends in a shadowd command", rule.Alert)
		} else if output, err := testenv.Shadowd(t, command[1], "--help").CombinedOutput(); err != nil {
			t.Errorf("%s: %s", rule.Alert, output)
		}
	}
}
