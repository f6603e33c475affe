package testenv

import (
	"net/http"
	"os/exec"
	"testing"
)

// Prometheus starts a server on the configuration config, and returns its URL once it answers queries.
func Prometheus(t testing.TB, config string, args ...string) string {
	t.Helper()
	addr := Addr(FreePort(t))
	base := []string{"--web.listen-address", addr, "--storage.tsdb.path", t.TempDir(), "--config.file", WriteFile(t, "prometheus.yml", config)}
	Start(t, exec.Command(Program(t, "prometheus"), append(base, args...)...), addr)
	Eventually(t, "Prometheus to be ready", func() bool {
		response, err := daemonClient.Get("http://" + addr + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return "http://" + addr
}
