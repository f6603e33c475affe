package recording_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/shadowd/shadowd/shadow/recording"
)

// The file was written by the first release of the format, and must stay readable.
func ExampleReader() {
	file, err := os.ReadFile("testdata/v1.recording")
	if err != nil {
		log.Fatal(err)
	}
	reader, err := recording.NewReader(bytes.NewReader(file))
	if err != nil {
		log.Fatal(err)
	}
	for batch, err := reader.Next(); err == nil; batch, err = reader.Next() {
		fmt.Println("batch", batch.Sender.Seq, "sampled at", batch.Sender.SampleRate)
		for _, event := range batch.Events {
			fmt.Println(event.Namespace, event.At, event.Took, event.Result, event.Size, event.Test)
		}
	}
	// Output:
	// batch 41 sampled at 0.5
	// language 1781460000123000 12000 disabled 9 false
	// language 1781460001000000 0 hit 9 false
	// language 1781460000500000 0 miss 9 true
	// plan 1781460003500000 0 invalidate_error 0 false
}
