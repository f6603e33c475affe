package trace_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shadowd/shadowd/loadgen/trace"
	"github.com/shadowd/shadowd/loadgen/workload"
)

func FuzzSchedule(f *testing.F) {
	sample, err := os.ReadFile("testdata/cachelib.csv")
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{string(sample), "0,a,b,3,10,1,get,0\n1,a,b,3,10,1,set,60\n", "key,op,size,op_count\na,GET,-1,0\n", "\x1f\x8b", "shadowd-recording\x01", ""} {
		f.Add([]byte(seed))
	}
	path := filepath.Join(f.TempDir(), "trace")
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		schedule, err := trace.Schedule(path, 1, workload.Default(), namespaces)
		if err != nil {
			return
		}
		var previous time.Duration
		for op, err := range schedule.Ops {
			if err != nil || op.At < previous || op.Entity >= schedule.Entities || op.Namespace >= len(namespaces) {
				t.Fatalf("a trace that passed its check gave %+v, %v after %v", op, err, previous)
			}
			previous = op.At
		}
	})
}
