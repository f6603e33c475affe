package dashboards_test

import (
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/shadowd/shadowd/dashboards"
)

func ExampleFiles() {
	files, err := dashboards.Files()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(slices.Sorted(maps.Keys(files)))
	// Output: [cache.json daemon.json mismatches.json rollout.json]
}
