package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/shadowd/shadowd/shadow/api"
)

// Options configures a Client. Only a URL is required.
type Options struct {
	// URL is the daemon's address, such as http://127.0.0.1:8080. It defaults to $SHADOWD_URL.
	URL string
	// Token defaults to $SHADOWD_TOKEN.
	Token string
	// Revision names the app's build in findings.
	Revision string
	// SampleRate is the share of entities to mirror, and defaults to 1. Every
	// process that writes must sample at least as many as any that reads.
	SampleRate float64
	// TestPrefix marks the entities that are always mirrored. It defaults to api.DefaultTestPrefix.
	TestPrefix string
	// HTTPClient defaults to one that follows no redirect.
	HTTPClient *http.Client
	// Now must be the clock of Read.At. It defaults to time.Now.
	Now func() time.Time
	// Logger gets each kind of trouble once, without ids or values. It defaults to slog.Default.
	Logger *slog.Logger
}

func (o Options) withDefaults() Options {
	o.URL = cmp.Or(o.URL, os.Getenv("SHADOWD_URL"))
	o.Token = strings.TrimSpace(cmp.Or(o.Token, os.Getenv("SHADOWD_TOKEN")))
	o.SampleRate = cmp.Or(o.SampleRate, 1)
	o.TestPrefix = cmp.Or(o.TestPrefix, api.DefaultTestPrefix)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	// A redirected POST would arrive as a GET, and its success would hide the loss.
	o.HTTPClient = cmp.Or(o.HTTPClient, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}

// check validates the options and returns the address that takes events.
func (o Options) check() (eventsURL string, _ error) {
	base, err := url.Parse(o.URL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return "", errors.New("mirror: set Options.URL or SHADOWD_URL to the daemon's address, as http://HOST:PORT or https://HOST")
	case strings.ContainsFunc(o.Token, unicode.IsControl):
		return "", errors.New("mirror: the token holds a control character")
	case !(o.SampleRate > 0 && o.SampleRate <= 1):
		return "", fmt.Errorf("mirror: SampleRate is %v; it must be above 0 and at most 1", o.SampleRate)
	}
	return base.JoinPath("v1/events").String(), nil
}
