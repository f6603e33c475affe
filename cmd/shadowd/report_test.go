package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/recording"
	"github.com/shadowd/shadowd/shadow/secret"
)

// reportCase is a command line, with what it must print. With a file, that must hold inFile.
type reportCase struct {
	args, prints string
	exit         int
	file, inFile string
}

func runReportCases(t *testing.T, files map[string]string, cases []reportCase) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range cases {
		var out bytes.Buffer
		if exit := run(t.Context(), strings.Fields(c.args), &out, &out); exit != c.exit || !strings.Contains(out.String(), c.prints) {
			t.Errorf("shadowd %s: want exit %d and %q, got %d and\n%s", c.args, c.exit, c.prints, exit, &out)
		}
		if text, _ := os.ReadFile(c.file); !strings.Contains(string(text), c.inFile) {
			t.Errorf("shadowd %s: %s lacks %q", c.args, c.file, c.inFile)
		}
	}
}

func TestReportCommand(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(reports.Rollout{Run: r.FormValue("run"), Gates: api.Gates{Verdict: api.Fail, Summary: "deploy fails."}})
	}))
	defer server.Close()
	result := &loadgen.Result{
		Version: loadgen.ResultVersion, Mode: loadgen.CacheOn, Seconds: 1, AskedRate: 100, AchievedRate: 100,
		On: &loadgen.Arm{Reads: 100, Results: map[api.Result]int64{api.ResultHit: 90, api.ResultMiss: 10}},
	}
	test, _ := json.Marshal(result)
	result.Started = time.Unix(1e9, 0)
	twin, _ := json.Marshal(result)
	stores, _ := json.Marshal(loadgen.StoreResults{{Store: "memory://", Throughput: 5000}})
	report := "report --url " + server.URL
	runReportCases(t, map[string]string{"test.json": string(test), "twin.json": string(twin), "stores.json": string(stores), "other.json": "{}"}, []reportCase{
		{args: report + " --run k3f9", prints: "# Cache rollout, test run k3f9"},
		{args: report + " -o r.HTML", prints: "deploy fails.\nThe report is in r.HTML", file: "r.HTML", inFile: "<h1>deploy fails.</h1>"},
		{args: report + " -o summary --format markdown --json", prints: `"verdict": "fail"`, file: "summary", inFile: "**deploy fails.**"},
		{args: report + " -o r.pdf", exit: 2, prints: ".html or .md"},
		{args: report + " -o " + filepath.Join("nowhere", "r.md"), exit: 2, prints: "no such file"},
		{args: report + " test.json", exit: 2, prints: "not on both"},
		{args: "report test.json twin.json", prints: "Hit rate: 90% (of 200 reads)"},
		{args: "report test.json test.json", exit: 2, prints: "would count twice"},
		{args: "report stores.json --format html", prints: "5,000 operations a second"},
		{args: "report stores.json test.json", exit: 2, prints: "two reports"},
		{args: "report other.json", exit: 2, prints: "other.json: this is not a result file"},
	})
}

const plannedConfig = `
source: {project: demo}
shadow: {url: "redis://127.0.0.1:1"}
namespaces:
  lang: {document: "users/{id}", fields: [a], value: 'doc.?a.orValue("")', ttl: 60s, risk: low}
`

func TestPlanCommand(t *testing.T) {
	cfg, err := config.Parse("shadowd.yaml", strings.NewReader(plannedConfig), os.LookupEnv, nil)
	if err != nil {
		t.Fatal(err)
	}
	var recorded, lines bytes.Buffer
	writer, err := recording.NewWriter(&recorded, cfg.Namespaces, secret.Random(), cfg.TestPrefix)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 1500 {
		fmt.Fprintf(&lines, `{"op":"read","namespace":"lang","id":"u%d","at":%f,"result":"disabled","value":"en"}`+"\n", i%5, 1.8e9+float64(i)/5)
	}
	if err := errors.Join(writer.Append(shadow.NewParser(cfg.Namespaces, false).Parse(lines.Bytes(), time.Unix(1.8e9+300, 0))), writer.Close()); err != nil {
		t.Fatal(err)
	}
	runReportCases(t, map[string]string{"shadowd.yaml": plannedConfig, "traffic.rec": recorded.String()}, []reportCase{
		{args: "plan traffic.rec", prints: "lang: keep 60 s."},
		{args: "plan traffic.rec --ttl 7s,2m --json", prints: `"ttl_seconds": 7,`},
		{args: "plan traffic.rec -o plan.html", prints: "Cache lang for 60 s", file: "plan.html", inFile: "<svg"},
		{args: "plan traffic.rec --ttl 0s", exit: 2, prints: "whole seconds"},
		{args: "plan shadowd.yaml", exit: 2, prints: "not a recording"},
	})
}
