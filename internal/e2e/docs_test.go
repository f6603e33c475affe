package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
)

// shown returns the shell blocks of a page as one script.
func shown(t *testing.T, page string) (script string) {
	text, err := os.ReadFile(filepath.Join("../..", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1) {
		script += string(block[1])
	}
	return script
}

// follow runs a script to its end, and then stops whatever it left running.
func follow(t *testing.T, dir, script string, want ...string) {
	const end = "the script has ended with"
	cmd := exec.Command("bash", "-c", "(set -eu\n"+script+"\n); echo "+end+" $?; sleep 600")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(testenv.Shadowd(t).Path)+":"+os.Getenv("PATH"))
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
	script := regexp.MustCompile(`(?m)^make test.*$`).ReplaceAllString(shown(t, "README.md"), "") // that is what runs this
	follow(t, "../..", script, "enable-language fails", "the cause is missed_invalidation", "enable-language passes", "monitor-language passes",
		"consider-byok is inconclusive", "shadowd-report.html")
}

func TestTheWalk(t *testing.T) {
	t.Parallel()
	script := strings.ReplaceAll(shown(t, "docs/rollout.md"), "127.0.0.1:8080", testenv.Addr(testenv.FreePort(t)))
	follow(t, t.TempDir(), script, "enable-language fails", "enable-language passes", "monitor-language passes", "USER_LANGUAGE_ENABLED=false")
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
