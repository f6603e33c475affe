package bench

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/loadgen/trace"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/projection"
)

// BenchmarkReplay turns a CacheLib trace into a schedule, which reads it twice, beside splitting it twice with encoding/csv.
func BenchmarkReplay(b *testing.B) {
	for _, rows := range []int{300_000, 3_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			path, figures := writeTrace(b, rows, 4000), samples{}
			for range *rounds {
				ours, floor := ownCPU(func() { replay(b, path, rows) }), ownCPU(func() { split(path); split(path) })
				figures.add("rows/cpu-s", float64(rows)/ours)
				figures.add("x-floor", floor/ours)
			}
			figures.report(b)
		})
	}
}

func writeTrace(b *testing.B, rows, perSecond int) (path string) {
	var text strings.Builder
	random, pick := rand.New(rand.NewPCG(1, 1)), zipf(100_000)
	text.WriteString("op_time,key,key_size,op,op_count,size\n")
	for row := range rows {
		fmt.Fprintf(&text, "%d,%016x,16,GET,1,87\n", 600_000_000+row/perSecond, pick(random))
	}
	return testenv.WriteFile(b, "trace.csv", text.String())
}

func replay(b *testing.B, path string, rows int) {
	w := workload.Default()
	w.Entities = 100_000
	schedule, err := trace.Schedule(path, 1, w, []*projection.Namespace{{Name: "ns"}})
	if err != nil {
		b.Fatal(err)
	}
	for range schedule.Ops {
		rows--
	}
	if rows != 0 {
		b.Fatal(rows, "rows gave no read")
	}
}

func split(path string) {
	file, err := os.Open(path)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	reader := csv.NewReader(file)
	for reader.ReuseRecord = true; err == nil; {
		_, err = reader.Read()
	}
}
