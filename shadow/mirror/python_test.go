package mirror_test

import (
	"io/fs"
	"os"
	"os/exec"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
)

func TestPythonClient(t *testing.T) {
	// go test repeats a cached result unless a file that this process looked at has changed.
	if _, err := fs.Glob(os.DirFS("python"), "*/*.py"); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "python3"), "-B", "-m", "unittest")
	cmd.Dir = "python"
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
