package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/secret"
)

// deployment is the starter configuration, a real Redis and the emulator, for processes of the example app.
type deployment struct {
	*testenv.Daemon
	t                *testing.T
	redis, firestore string
}

func deploy(t *testing.T, firestore string) *deployment {
	redis := testenv.Redis(t)
	path := testenv.WriteFile(t, "shadowd.yaml", strings.ReplaceAll(string(config.Starter), "127.0.0.1:6379", redis))
	return &deployment{testenv.Serve(t, testenv.FreePort(t), firestore, "--config", path).AwaitReady(), t, redis, firestore}
}

type pythonApp struct {
	*testenv.Process
	t   *testing.T
	url string
}

const cacheOn = "FIRESTORE_CACHE_ENABLED=true"

func (d *deployment) app(env ...string) *pythonApp {
	port := testenv.FreePort(d.t)
	cmd := exec.Command(testenv.Program(d.t, "python3"), "-B", "app.py")
	cmd.Dir = "../../examples/python-app"
	cmd.Env = append(append(os.Environ(), "PYTHONPATH=../../shadow/mirror/python", fmt.Sprint("PORT=", port),
		"REDIS_URL=redis://"+d.redis+"/0", "FIRESTORE_EMULATOR_HOST="+d.firestore, "SHADOWD_URL="+d.URL), env...)
	return &pythonApp{testenv.Start(d.t, cmd, testenv.Addr(port)), d.t, "http://" + testenv.Addr(port)}
}

func (a *pythonApp) do(method, path, body string) {
	request, _ := http.NewRequest(method, a.url+path, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		a.t.Error(err)
		return
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		a.t.Errorf("%s %s: %s", method, path, text)
	}
}

func (a *pythonApp) read(id string) { a.do(http.MethodGet, "/users/"+id+"/user_language", "") }

func (a *pythonApp) write(idAndQuery, language string) {
	a.do(http.MethodPatch, "/users/"+idAndQuery, fmt.Sprintf(`{"language": %q}`, language))
}

// finish stops the apps, which makes them flush, and returns each finding's cause by its user.
func (d *deployment) finish(apps ...*pythonApp) map[string]api.Cause {
	for _, app := range apps {
		app.Stop(syscall.SIGTERM)
	}
	testenv.Eventually(d.t, "every verdict", func() bool {
		scrape := d.Metrics()
		return testenv.Metric(scrape, api.MetricQueuedEvents)+testenv.Metric(scrape, api.MetricWaitingReads) == 0
	})
	var found api.Findings
	if !d.Get("/v1/findings", &found) {
		d.t.Fatal("no answer")
	}
	key, _ := secret.New(testenv.Secret)
	causes := map[string]api.Cause{}
	for _, f := range found.Findings {
		id, _ := key.OpenID(f.SealedID)
		causes[id] += f.Cause
	}
	return causes
}

const pastTolerance = 1200 * time.Millisecond

func TestThePythonApp(t *testing.T) {
	t.Parallel()
	firestore := testenv.FirestoreEmulator(t)

	t.Run("each fault is found and named", func(t *testing.T) {
		t.Parallel()
		d := deploy(t, firestore)
		reader, writer, off, newer := d.app(cacheOn), d.app(cacheOn), d.app(), d.app(cacheOn, "FIRESTORE_CACHE_GLOBAL_VERSION=2")
		faults := api.Causes[:5]
		for _, cause := range faults {
			if writer.write(string(cause), "en"); cause != api.FillRace {
				reader.read(string(cause))
			}
		}
		writer.write("missed_invalidation?forget=all", "de")
		writer.write("failed_invalidation?redis=down", "de")
		off.write("skipped_invalidation", "de")
		newer.write("version_skew", "de")
		var slowRead sync.WaitGroup
		slowRead.Go(func() { reader.do(http.MethodGet, "/users/fill_race/user_language?hold=h", "") })
		reader.do(http.MethodGet, "/holds/h", "")
		writer.write("fill_race", "de")
		reader.do(http.MethodDelete, "/holds/h", "")
		slowRead.Wait()
		time.Sleep(pastTolerance)
		for _, cause := range faults {
			reader.read(string(cause))
		}
		found := d.finish(reader, writer, off, newer)
		for _, cause := range faults {
			if found[string(cause)] != cause || len(found) != len(faults) {
				t.Fatalf("got %v", found)
			}
		}
	})

	t.Run("the correct app gives no finding, though a process is killed", func(t *testing.T) {
		t.Parallel()
		d := deploy(t, firestore)
		apps := []*pythonApp{d.app(cacheOn, "CACHE_PERCENT=50"), d.app(cacheOn, "CACHE_PERCENT=50"), d.app(cacheOn, "CACHE_PERCENT=50")}
		var users sync.WaitGroup
		for user := range 8 {
			users.Go(func() {
				id := fmt.Sprint("correct", user)
				for step := range 8 {
					body, _ := json.Marshal(map[string]any{
						"language": fmt.Sprint("é", step%3), "byok.active": step%2 == 0, "subscription": map[string]any{"plan": "pro", "seats": 1.0, "price": 9.5},
						"transcription_preferences.custom_stt_since": map[string]string{"__firestore_cache_type__": "datetime", "iso": "2026-06-14T22:00:00.120000+00:00"},
					})
					if step == 5 {
						apps[0].do(http.MethodDelete, "/users/"+id, "")
					} else {
						apps[step%3].do(http.MethodPatch, "/users/"+id, string(body))
					}
					for _, namespace := range []string{"user_language", "user_transcription_prefs", "user_ai_profile", "user_subscription", "user_byok"} {
						apps[(step+1)%3].do(http.MethodGet, "/users/"+id+"/"+namespace, "")
						apps[(step+2)%3].do(http.MethodGet, "/users/"+id+"/"+namespace, "")
					}
				}
			})
		}
		users.Wait()
		// A writer dies with its invalidation still unsent, because its way to the daemon is cut.
		line := testenv.Proxy(t, strings.TrimPrefix(d.URL, "http://"))
		reader, doomed := d.app(), d.app("SHADOWD_URL=http://"+line.Addr)
		doomed.write("orphan", "en")
		testenv.Eventually(t, "all five senders", func() bool { return testenv.Metric(d.Metrics(), api.MetricSenders) == 5 })
		reader.read("orphan")
		line.Cut()
		doomed.write("orphan", "de")
		doomed.Stop(syscall.SIGKILL)
		time.Sleep(pastTolerance)
		reader.read("orphan")
		if found := d.finish(append(apps, reader)...); len(found) > 0 {
			t.Errorf("got %v", found)
		}
		for _, labels := range [][]string{{`"shadow"`, `"match"`}, {`"live"`, `"match"`}, {`"control"`, `"match"`}, {`"shadow"`, `"unverified"`}} {
			if testenv.Metric(d.Metrics(), api.MetricVerdicts, labels...) == 0 {
				t.Errorf("no verdict is %v", labels)
			}
		}
	})
}
