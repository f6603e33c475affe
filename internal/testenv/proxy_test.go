package testenv_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
)

func TestProxyBreaksAndRestores(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	proxy := testenv.Proxy(t, server.Listener.Addr().String())
	get := func(timeout time.Duration) error {
		resp, err := (&http.Client{Timeout: timeout}).Get("http://" + proxy.Addr)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	for name, fault := range map[string]struct {
		apply    func()
		patience time.Duration
		timesOut bool
	}{
		"cut":   {proxy.Cut, time.Minute, false},
		"hang":  {proxy.Hang, 50 * time.Millisecond, true},
		"delay": {func() { proxy.Delay(time.Minute) }, 50 * time.Millisecond, true},
	} {
		fault.apply()
		if err := get(fault.patience); err == nil || os.IsTimeout(err) != fault.timesOut {
			t.Errorf("%s: got %v", name, err)
		}
		proxy.Restore()
		if err := errors.Join(get(time.Minute), get(time.Minute)); err != nil {
			t.Errorf("after %s: %v", name, err)
		}
	}
}
