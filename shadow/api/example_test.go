package api_test

import (
	"fmt"

	"github.com/shadowd/shadowd/shadow/api"
)

func ExampleTestRun() {
	fmt.Printf("%q %q\n", api.TestRun(api.DefaultTestPrefix, "loadtest-build-7-42"), api.TestRun(api.DefaultTestPrefix, "uid_123"))
	// Output: "build-7" ""
}

func ExampleCheckID() {
	fmt.Println(api.CheckID("users/uid_123"))
	// Output: id holds a slash; it must be one path segment
}
