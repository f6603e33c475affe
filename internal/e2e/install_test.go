package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
)

const module = "github.com/shadowd/shadowd"

var release = flag.Bool("release", false, "build the release archives, and install from git; this takes minutes")

func sh(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	root, _ := filepath.Abs("../..")
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "ROOT="+root), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, output)
	}
	return string(output)
}

func TestAnAppLinksNeitherCELNorSQLite(t *testing.T) {
	t.Parallel()
	deps := sh(t, "../..", "go list -deps ./shadow/fscache ./shadow/mirror ./shadow/store/redisstore")
	if heavy := regexp.MustCompile(`.*(cel-go|sqlite|grpc|aws|daemon).*`).FindString(deps); heavy != "" || !strings.Contains(deps, "go-redis") {
		t.Errorf("it links %q", heavy)
	}
}

const pipInstall = "python3 -m pip --disable-pip-version-check install -q --no-index --no-build-isolation --target site "

const importMirror = `PYTHONPATH=site python3 -c 'import shadowd_mirror; shadowd_mirror.Mirror'; test -f site/shadowd_mirror/py.typed`

func TestThePythonClientInstallsFromItsWheel(t *testing.T) {
	t.Parallel()
	if exec.Command(testenv.Program(t, "python3"), "-c", "import setuptools.command.bdist_wheel, pip").Run() != nil {
		testenv.Missing(t, "pip, with setuptools 70.1 or later")
	}
	sh(t, t.TempDir(), `cp -r "$ROOT/shadow/mirror/python" source
		python3 -m pip --disable-pip-version-check wheel -q --no-index --no-build-isolation ./source
		`+pipInstall+"./*.whl\n"+importMirror)
}

// TestRelease works on a clone of what is committed.
func TestRelease(t *testing.T) {
	if !*release {
		t.Skip("make release-check runs this")
	}
	dir := t.TempDir()
	sh(t, dir, `git clone -q "$ROOT" clone; git -C clone tag v0.0.1`)
	fromGit := []string{"GOPRIVATE=" + module, "GOBIN=" + dir, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + dir + "/clone.insteadOf", "GIT_CONFIG_VALUE_0=https://" + module}
	head := module + "/cmd/shadowd@" + strings.TrimSpace(sh(t, dir, "git -C clone rev-parse HEAD"))

	t.Run("an archive", func(t *testing.T) {
		testenv.Program(t, "goreleaser")
		sh(t, dir, `cd clone; goreleaser release --snapshot --clean; test "$(ls dist/*.tar.gz | wc -l)" = 4`)
		sh(t, t.TempDir(), `tar xzf `+dir+`/clone/dist/*_`+runtime.GOOS+`_`+runtime.GOARCH+`.tar.gz; ./shadowd version | grep SNAPSHOT; ./shadowd demo; test -s shadowd-report.html`)
	})
	sh(t, dir, "git -C clone tag -d v0.0.1") // or the module cache would remember this commit by that name
	t.Run("go install", func(t *testing.T) {
		sh(t, dir, "go install "+head+"; ./shadowd demo", fromGit...)
	})
	t.Run("an app's module", func(t *testing.T) {
		sh(t, t.TempDir(), `go mod init app
			echo 'package main; import ("`+module+`/shadow/fscache"; "`+module+`/shadow/mirror"); func main() { _, _ = fscache.New(fscache.Options{}); _, _ = mirror.New(mirror.Options{}) }' > main.go
			go get `+strings.Replace(head, "/cmd/shadowd", "/shadow/fscache", 1)+`; go build -o app .; ./app
			if go version -m app | grep -E 'cel-go|sqlite'; then exit 1; fi`, fromGit...)
	})
	t.Run("pip from git", func(t *testing.T) {
		sh(t, t.TempDir(), pipInstall+`"git+file://`+dir+`/clone#subdirectory=shadow/mirror/python"; `+importMirror)
	})
}
