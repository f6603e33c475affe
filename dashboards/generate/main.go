// Command generate writes the dashboards into the folder json. `go generate ./dashboards` runs it.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/shadowd/shadowd/dashboards"
)

func main() {
	files, err := dashboards.Files()
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join("json", name), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
