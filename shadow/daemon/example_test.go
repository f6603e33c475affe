package daemon_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/secret"
)

func Example() {
	embedded, _ := sandbox.Start(sandbox.Options{})
	defer embedded.Close()
	starter, _ := config.Load("", embedded)
	d, _ := daemon.Start(context.Background(), daemon.Options{Config: starter, Key: secret.Random(), Listen: "127.0.0.1:0"})
	defer d.Close()

	event := `{"op":"invalidate","namespace":"user_language","id":"uid_123","at":1781460003.5}`
	response, err := http.Post(d.URL()+"/v1/events", "application/x-ndjson", strings.NewReader(event))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
	// Output: {"accepted":1,"rejected":0,"errors":[]}
}
