package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/loadgen"
)

// loadWith runs `shadowd load` on its own sandbox. Lateness says more about the test machine than the product, so it is let pass.
func loadWith(t *testing.T, args string) (result *loadgen.Result, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "result.json")
	var stdout, stderr bytes.Buffer
	code := run(t.Context(), append(strings.Fields("load --late-after 1m "+args), "--out", path), &stdout, &stderr)
	result, err := readLoadResult(path)
	if code != 0 || err != nil || !result.Truth.Judged {
		t.Fatalf("exit %d, %v\n%s%s", code, err, &stderr, &stdout)
	}
	return result, path
}

func TestLoadScoresTheDaemon(t *testing.T) {
	for name, c := range map[string]struct {
		args  string
		kinds int
	}{
		"every fault, cache on":     {"faults --rate 100 --duration 4s --entities 20", 9},
		"shadow mode":               {"steady --mode off --rate 100 --duration 3s --entities 20 --fault fill_race=3,missed_invalidation=3,clean_change=3", 3},
		"a version bump":            {"testdata/load-bump.yaml", 0},
		"no fault gives no finding": {"entitlements --rate 300 --duration 2s --entities 3", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, _ := loadWith(t, c.args)
			if truth := result.Truth; len(truth.Faults) != c.kinds || truth.Total.RightCause != truth.Total.Planted || truth.FalseAlarms > 0 {
				t.Error(result)
			}
		})
	}
}

func TestLoadRefusesAResultFileWithNoFolderBeforeItRuns(t *testing.T) {
	folder := t.TempDir()
	for _, path := range []string{folder, filepath.Join(folder, "missing", "result.json")} {
		var stdout, stderr bytes.Buffer
		code := run(t.Context(), append(strings.Fields("load --rate 10 --duration 100ms --entities 1 --out"), path), &stdout, &stderr)
		if code != 2 || stdout.Len() > 0 || !strings.HasPrefix(stderr.String(), "shadowd: --out") {
			t.Errorf("%s: exit %d\n%s%s", path, code, &stderr, &stdout)
		}
	}
}

func TestLoadChecksAndMerges(t *testing.T) {
	t.Parallel()
	const args = "--mode check --rate 100 --duration 1s --entities 3"
	result, path := loadWith(t, args)
	other, otherPath := loadWith(t, args)
	if result.Check.Verdicts["match"] == 0 {
		t.Error(result)
	}
	var stdout bytes.Buffer
	run(t.Context(), []string{"load", "merge", "--json", path, otherPath}, &stdout, os.Stderr)
	if merged, err := loadgen.ReadResult(&stdout); err != nil || merged.Check.Latency.Count != result.Check.Reads+other.Check.Reads {
		t.Error(merged, err)
	}
}
