package trace_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/shadowd/shadowd/loadgen/trace"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/recording"
	"github.com/shadowd/shadowd/shadow/secret"
)

var namespaces = []*projection.Namespace{{Name: "language"}, {Name: "plan"}}

func ExampleSchedule() {
	schedule, err := trace.Schedule("testdata/cachelib.csv", 1, workload.Default(), namespaces)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(schedule.Reads, "reads and", schedule.Writes, "changes of", schedule.Entities, "entities")
	// Output: 4 reads and 2 changes of 2 entities
}

// replay describes a trace's schedule, at twice its pace, or why it is refused.
func replay(t *testing.T, text string, entities int) string {
	path, w := filepath.Join(t.TempDir(), "trace"), workload.Default()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	w.Entities, w.Rate = entities, 10
	schedule, err := trace.Schedule(path, 2, w, namespaces)
	if err != nil {
		return err.Error()
	}
	var ops []string
	for op := range schedule.Ops {
		ops = append(ops, fmt.Sprint(op.At, [...]string{" read ", " change "}[op.Kind], op.Entity, "/", op.Namespace, "/", schedule.ValueBytes(op.Entity, op.Namespace)))
	}
	return strings.Join(ops, ", ") + schedule.Note
}

func TestOneTraceInManyForms(t *testing.T) {
	const want = "0s read 0/0/500, 250ms read 0/0/500, 375ms read 0/0/500, 500ms read 1/1/40, 750ms change 0/0/500, 1.5s change 1/1/40"
	plain, err := os.ReadFile("testdata/cachelib.csv")
	if err != nil {
		t.Fatal(err)
	}
	bzipped, err := os.ReadFile("testdata/cachelib.csv.bz2")
	if err != nil {
		t.Fatal(err)
	}
	var reordered string
	for line := range strings.Lines(string(plain)) {
		fields := strings.Split(strings.TrimSpace(line), ",")
		slices.Reverse(fields)
		reordered += `"` + strings.Join(fields, `","`) + "\",extra\n"
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(plain)
	zipper.Close()
	compressor, _ := zstd.NewWriter(nil)
	for name, text := range map[string]string{
		"plain": string(plain), "reordered and quoted": reordered, "CRLF": strings.ReplaceAll(string(plain), "\n", "\r\n"),
		"CR": strings.ReplaceAll(string(plain), "\n", "\r"), "bzip2": string(bzipped),
		"header in words": strings.Replace(string(plain), "op_time", "Op Time", 1),
		"byte-order mark": "\ufeff" + string(plain), "gzip": zipped.String(), "zstd": string(compressor.EncodeAll(plain, nil)),
		"Twitter": "100,a,1,1,0,7,get,0\n100,a,1,1,500,7,set,60\n100,a,1,1,500,7,get,0\n100,a,1,1,500,7,gets,0\n" +
			"101,a,2,1,40,7,get,0\n101,a,1,1,500,7,set,60\n103,a,2,1,0,7,delete,0\n",
	} {
		if got := replay(t, text, 10); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestOddAndBrokenTraces(t *testing.T) {
	for text, want := range map[string]string{
		"key,op,size\na,GET,1\na,GET,1":              "0s read 0/0/1, 50ms read 0/0/1",
		"key,op,size\na,GET,1\nb,GET,1":              "50ms read 0/0/1The trace has more keys than",
		"key,op,size\na,GET,1\n\na,GET":              "line 4: the row has 2 columns",
		"key,op,size\r\na,GET,1\r\n\r\na,GET":        "line 4: the row has 2 columns",
		"key,op,size\ra,GET,1\r\ra,GET\r":            "line 4: the row has 2 columns",
		"key,op,size\na,PUT,1":                       `line 2: op is "PUT"`,
		"key,op,size\na,GET,big":                     `line 2: size is "big"`,
		"key,op,size,op_count\na,GET,1,999999999999": "line 2: op_count is over the limit",
		"key;op;size":                                "line 1: this is not",
		"1,a,1,1,1,get,0\n2,a,1,1,1,ge":              "line 2: the row has 6 columns",
		"key,op,size\n":                              "has no reads",
	} {
		if got := replay(t, text, 1); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestARecordingIsReplayedInOrder(t *testing.T) {
	var file bytes.Buffer
	w, _ := recording.NewWriter(&file, namespaces, secret.Random(), "loadtest-")
	for _, body := range []string{
		`{"op":"read","namespace":"plan","id":"u","at":1800000001,"result":"hit","value":"pro"}`,
		`{"op":"sender","sender":"an hour fast","seq":1,"sent_at":1800003603}
		{"op":"read","namespace":"language","id":"u","at":1800003600,"result":"miss","value":"en"}
		{"op":"invalidate","namespace":"plan","id":"u","at":1800003602}`,
	} {
		_ = w.Append(shadow.NewParser(namespaces, false).Parse([]byte(body), time.Unix(1800000003, 0)))
	}
	w.Close()
	if got := replay(t, file.String(), 10); got != "0s read 0/0/4, 500ms read 0/1/5, 1s change 0/1/5" {
		t.Error(got)
	}
}
