package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
)

// terminal runs commands in one directory.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

// run checks a command's exit status, and that it prints each of want.
func (term *terminal) run(command string, status int, want ...string) (stdout string) {
	term.t.Helper()
	cmd := testenv.Shadowd(term.t, strings.Fields(command)...)
	var out, errs strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = term.dir, append(cmd.Env, term.env...), &out, &errs
	_ = cmd.Run()
	all := out.String() + errs.String()
	for _, text := range append(want, "") {
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(all, text) {
			term.t.Fatalf("shadowd %s: want exit %d and %q, got exit %d:\n%s", command, status, text, cmd.ProcessState.ExitCode(), all)
		}
	}
	return out.String()
}

func (term *terminal) edit(name string, change func(string) string) {
	path := filepath.Join(term.dir, name)
	text, _ := os.ReadFile(path)
	if err := os.WriteFile(path, []byte(change(string(text))), 0o600); err != nil {
		term.t.Fatal(err)
	}
}

func TestFromInitToRollback(t *testing.T) {
	t.Parallel()
	firestore, _ := sandbox.StartFirestore(sandbox.Options{})
	defer firestore.Close()
	redisAddr := testenv.Redis(t)
	term := &terminal{t, t.TempDir(), []string{"FIRESTORE_EMULATOR_HOST=" + firestore.Addr}}

	term.run("check", 2, "`shadowd init` writes")
	term.run("init", 0, "Wrote shadowd.yaml")
	term.run("init", 2, "is left as it is")
	term.edit("shadowd.yaml", strings.NewReplacer("127.0.0.1:6379", redisAddr).Replace)
	term.run("check", 0, "6 namespaces, 10 stages", "shares a server")
	term.edit("app.env", func(string) string {
		return "\ufeffFIRESTORE_CACHE_ENABLED=false\r\n\r\n# a comment\r\nexport FIRESTORE_CACHE_USER_LANGUAGE_ENABLED=\"True\"\r\n"
	})
	term.run("check --env app.env", 1, "user_language is still cached")

	source, _ := writer.Dial(firestore.Addr, "my-project")
	defer source.Close()
	live := redis.NewClient(&redis.Options{Addr: redisAddr})
	defer live.Close()
	setActive := func(active bool) {
		if _, err := source.Set(t.Context(), "users/uid_123", map[string]any{"byok": map[string]any{"active": active}}); err != nil {
			t.Fatal(err)
		}
	}
	term.run("audit", 0, "the live store holds no cache key")
	setActive(true)
	entry := fscache.Envelope{Version: 1, CreatedAt: time.Now(), FreshUntil: time.Now().Add(time.Hour), Payload: []byte(`{"active": true}`)}
	live.Set(t.Context(), fscache.Key(1, "user_byok", 1, "uid_123"), entry.Encode(), 0)
	term.run("audit", 0, "Judging 1 entry", "1 match")
	setActive(false)
	time.Sleep(pastTolerance)
	var audit api.Findings
	if text := term.run("audit --json", 1, "wrong_grant"); json.Unmarshal([]byte(text), &audit) != nil || strings.Contains(text, "uid_123") {
		t.Fatal(text)
	}
	term.run("inspect "+audit.Findings[0].ID, 0, "uid_123", "the value was stored", "the source changed", "Fix: No invalidation")
	term.run("inspect user_byok uid_123", 0, audit.Findings[0].ID, "hit stale missed_invalidation")
	term.run("inspect user_byko uid_123", 2, "those configured are: user_ai_profile, user_byok")

	d := testenv.Serve(t, testenv.FreePort(t), firestore.Addr, "--config", filepath.Join(term.dir, "shadowd.yaml")).AwaitReady()
	term.run("gate deploy --url http://"+testenv.Addr(testenv.FreePort(t)), 2, "reach the daemon")
	term.env = append(term.env, "SHADOWD_URL="+d.URL)
	term.run("inspect user_byok uid_123", 0, audit.Findings[0].ID)
	term.run("inspect uid_456", 0, "No finding has that id or entity.")
	term.run("inspect user_byko uid_123", 2, "those configured are: user_ai_profile, user_byok")
	stranger := &terminal{t, term.dir, []string{"SHADOWD_URL=" + d.URL, "SHADOWD_SECRET=that of another terminal"}}
	stranger.run("inspect uid_123", 0, "sealed with another SHADOWD_SECRET")
	term.run("gate consider-byok", 1, "1 wrong grant")
	term.run("gate --markdown", 1, "consider-byok fails")
	term.run("gate reset consider-byok", 2, "needs a reason")
	term.run("gate reset consider-byok --reason tested", 0)
	term.run("gate consider-byok --wait 1s", 3, "Resets:", "tested")
	term.run("gate misspelt --wait", 2, "those configured are: deploy")
	term.run("gate deploy --wait 10", 2, "needs its unit")
	term.run("gate deploy --wait --url 8080", 2, "shadowd: --url or $SHADOWD_URL must be like")

	mirror := func(result api.Result) {
		d.Call("/v1/events", fmt.Appendf(nil, `{"op":"sender","sender":"%s","seq":1,"sent_at":%[2]d.9,"revision":"v7"}
{"op":"read","namespace":"user_language","id":"u","at":%[2]d,"result":"%[1]s","value":""}`, result, time.Now().Unix()))
	}
	mirror(api.ResultHit)
	term.run("rollback all", 0, "FIRESTORE_CACHE_ENABLED=false\n", "FIRESTORE_CACHE_USER_AI_PROFILE_ENABLED=false")
	testenv.Eventually(t, "the hit", func() bool { return testenv.Metric(d.Metrics(), api.MetricLookups, `"live"`) == 1 })
	term.run("rollback user_language --wait 1s", 3, "USER_LANGUAGE_ENABLED=false", "hits are still served by v7")
	mirror(api.ResultDisabled)
	term.run("rollback user_language --wait --quiet 1s", 0, "safe to enable again from")

	term.edit("shadowd.yaml", func(text string) string { return text + "typo: 1\n" })
	d.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the refused reload", func() bool { return strings.Contains(d.Output(), "typo: unknown key") })
	term.run("rollback user_language", 0, "typo: unknown key", "USER_LANGUAGE_ENABLED=false")
	if d.Stop(syscall.SIGTERM); !d.Cmd.ProcessState.Success() {
		t.Error(d.Output())
	}
	term.run("store check redis://"+redisAddr+"/2", 0, "0 failed")
	term.run("store chek redis://"+redisAddr+"/2", 2, `unknown command "chek"`)
	term.run("completion bash", 0, "__start_shadowd")
}
