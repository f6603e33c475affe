package alerts_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shadowd/shadowd/alerts"
	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
)

type notice struct{ Labels, Annotations map[string]string }

// startAlertmanager returns its address, and what its webhook has received by alert and namespace.
func startAlertmanager(t *testing.T) (addr string, received *sync.Map) {
	received = new(sync.Map)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Alerts []notice }
		_ = json.NewDecoder(r.Body).Decode(&message)
		for _, n := range message.Alerts {
			received.Store(n.Labels["alertname"]+" "+n.Labels["namespace"], n)
		}
	}))
	t.Cleanup(webhook.Close)
	addr = testenv.Addr(testenv.FreePort(t))
	config := testenv.WriteFile(t, "alertmanager.yml", fmt.Sprintf(`
route: {receiver: webhook, group_wait: 0s, group_interval: 1s}
receivers: [{name: webhook, webhook_configs: [{url: %q}]}]`, webhook.URL))
	testenv.Start(t, exec.Command(testenv.Program(t, "prometheus-alertmanager"),
		"--config.file", config, "--storage.path", t.TempDir(), "--web.listen-address", addr, "--cluster.listen-address="), addr)
	return addr, received
}

func TestAStaleReadReachesAWebhook(t *testing.T) {
	t.Parallel()
	alertmanager, received := startAlertmanager(t)
	daemon := testenv.Serve(t, testenv.FreePort(t), "", "--sandbox").AwaitReady()
	var stores api.Sandbox
	daemon.Get("/sandbox", &stores)
	source := must(writer.Dial(stores.FirestoreAddr, stores.Project))
	defer source.Close()

	// A user and a test entity each lose access, and are then served the old grant.
	granted := map[string]any{"active": true}
	plants := map[string]string{"ada": "byok", "loadtest-drill-1": "subscription"}
	for id, field := range plants {
		must(source.Set(t.Context(), "users/"+id, map[string]any{field: granted}))
		must(source.Set(t.Context(), "users/"+id, map[string]any{field: map[string]any{"active": false}}))
	}
	time.Sleep(1100 * time.Millisecond) // past the tolerance, on a clock that a test can't move
	for id, field := range plants {
		event := api.Event{Op: api.OpRead, Namespace: "user_" + field, ID: id, At: float64(time.Now().UnixMicro()) / 1e6, Result: api.ResultHit, Value: must(json.Marshal(granted))}
		daemon.Call("/v1/events", must(json.Marshal(event)))
	}
	testenv.Eventually(t, "both verdicts", func() bool { return testenv.Metric(daemon.Metrics(), api.MetricVerdicts, `verdict="stale"`) == 2 })

	// Prometheus starts only now, so it never sees the counter at zero.
	testenv.Prometheus(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: shadowd, static_configs: [{targets: [%q]}]}]`,
		must(filepath.Abs("rules.yaml")), alertmanager, strings.TrimPrefix(daemon.URL, "http://")), "--rules.alert.resend-delay=1s")
	const wanted = "ShadowdCriticalStaleRead user_byok"
	testenv.Eventually(t, "the page", func() bool { _, ok := received.Load(wanted); return ok })
	for name, value := range received.Range {
		n := value.(notice)
		if name != wanted || n.Labels["severity"] != "page" || !strings.Contains(n.Annotations["summary"], "user_byok") ||
			n.Annotations["runbook_url"] != alerts.DefaultRunbook+"#shadowdcriticalstaleread" {
			t.Errorf("the webhook received %+v", n)
		}
	}
}
