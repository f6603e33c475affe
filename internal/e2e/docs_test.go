package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
)

// shown joins a page's code blocks of one language.
func shown(t *testing.T, page, language string) (script string) {
	text, err := os.ReadFile(filepath.Join("../..", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		script += string(block[1])
	}
	return script
}

// follow runs a script to its end, and then stops whatever it left running.
func follow(t *testing.T, dir, script string, want ...string) {
	const end = "the script has ended with"
	cmd := exec.Command("bash", "-c", "(set -eu\n"+script+"\n); echo "+end+" $?; sleep 600")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+t.TempDir(), "PATH="+filepath.Dir(testenv.Shadowd(t).Path)+":"+os.Getenv("PATH"))
	shell := testenv.Start(t, cmd, "")
	defer shell.Stop(syscall.SIGKILL)
	testenv.Eventually(t, "the script to end", func() bool { return strings.Contains(shell.Output(), end) })
	for _, text := range append(want, end+" 0") {
		if !strings.Contains(shell.Output(), text) {
			t.Fatalf("the output lacks %q:\n%s", text, shell.Output())
		}
	}
}

func TestTheREADME(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "make")
	script := regexp.MustCompile(`(?m)^make test.*$`).ReplaceAllString(shown(t, "README.md", "sh"), "") // that is what runs this
	follow(t, "../..", script, "enable-language fails", "the cause is missed_invalidation", "enable-language passes", "monitor-language passes",
		"consider-byok is inconclusive", "shadowd-report.html")
}

func TestTheREADMEsOwnApp(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "openssl")
	python, redis, addr, dir := testenv.Program(t, "python3"), testenv.Redis(t), testenv.Addr(testenv.FreePort(t)), t.TempDir()
	firestore, err := sandbox.StartFirestore(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer firestore.Close()

	shell := exec.Command("bash", "-euc", strings.NewReplacer(
		"# then set", `; sed -i.orig s/127.0.0.1:6379/`+redis+`/ "$SHADOWD_CONFIG" #`,
		"\n$ shadowd serve", "\nshadowd serve --listen "+addr,
		"\n$ ", "\n",
	).Replace("\n"+shown(t, "README.md", "console")))
	shell.Dir, shell.Env = "../..", append(os.Environ(), "GOBIN="+dir, "PATH="+dir+":"+os.Getenv("PATH"),
		"SHADOWD_CONFIG="+filepath.Join(dir, "shadowd.yaml"), "FIRESTORE_EMULATOR_HOST="+firestore.Addr)
	d := &testenv.Daemon{Process: testenv.Start(t, shell, addr), URL: "http://" + addr}
	testenv.Eventually(t, "the daemon to be ready", func() bool { return d.Get("/-/ready", new(any)) })

	// The example's cache stands in for the user's.
	database := testenv.WriteFile(t, "database.py", "import cache as firestore_cache")
	app := exec.Command(python, "-Bc", strings.ReplaceAll(shown(t, "README.md", "python"), "127.0.0.1:8080", addr)+
		`firestore_cache.get_or_fetch(firestore_cache.Policy("user_language", 300), "ada", lambda: "")`)
	app.Dir, app.Env = "../../examples/python-app", append(os.Environ(), "PYTHONPATH=../../shadow/mirror/python:"+filepath.Dir(database))
	if output, err := app.CombinedOutput(); err != nil || len(output) > 0 {
		t.Fatalf("%v\n%s", err, output)
	}
	testenv.Eventually(t, "the read to be judged", func() bool {
		return testenv.Metric(d.Metrics(), api.MetricVerdicts, `"user_language"`, `"control"`, `"match"`) == 1
	})
	term := &terminal{t, dir, []string{"SHADOWD_URL=" + d.URL}}
	term.run("inspect", 0, "No findings.")
	term.run("gate", 3, "deploy is inconclusive")
}

func TestTheWalk(t *testing.T) {
	t.Parallel()
	script := strings.ReplaceAll(shown(t, "docs/rollout.md", "sh"), "127.0.0.1:8090", testenv.Addr(testenv.FreePort(t)))
	const own = "the reader's own configuration"
	path := testenv.WriteFile(t, "shadowd.yaml", own)
	follow(t, filepath.Dir(path), script, "enable-language fails", "enable-language passes", "monitor-language passes", "USER_LANGUAGE_ENABLED=false")
	if text, _ := os.ReadFile(path); string(text) != own {
		t.Errorf("the walk replaced %s with:\n%s", own, text)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, _ := os.ReadFile(page)
		for _, link := range regexp.MustCompile(`\]\(([^):# ]+)[)#]`).FindAllSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(link[1]))); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
