package loadgen_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/source"
)

func ExampleRun() {
	stores, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		log.Fatal(err)
	}
	language, _ := projection.Compile("language", projection.Spec{
		Document: "users/{id}", Fields: []string{"language"}, Value: `doc.?language.orValue("")`, TTL: 5 * time.Minute,
	})
	w := workload.Default()
	w.Rate, w.Duration, w.Arrivals, w.Entities, w.Warm = 1000, 100*time.Millisecond, workload.Constant, 10, true

	result, err := loadgen.Run(context.Background(), loadgen.Options{
		Workload: w, Mode: loadgen.Compare, Namespaces: []*projection.Namespace{language},
		Source: source.Target{Project: sandbox.Project, Emulator: stores.FirestoreAddr}, RedisURL: stores.RedisURL,
	})
	if stores.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Off.SourceReads, "source reads without the cache, and", result.On.SourceReads, "with it")
	// Output: 100 source reads without the cache, and 0 with it
}
