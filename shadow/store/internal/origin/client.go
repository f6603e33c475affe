// Package origin is the only way that the cloud stores reach the network:
// HTTP to one fixed origin, with a deadline, a cap on replies, and retries.
package origin

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Deadlines that cover every hop and the body.
const (
	CallTimeout       = 10 * time.Second
	CredentialTimeout = 5 * time.Second
)

const (
	maxRedirects  = 3
	maxReplyBytes = 4 << 20
	idleConns     = 64
)

// Refusals of a client.
var (
	ErrNotAllowed       = errors.New("the origin is not allowed")
	ErrTooManyRedirects = errors.New("too many redirects")
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// NewClient returns a client that sends only to the scheme, host and port of
// endpoint, after redirects too. So it uses plain HTTP only if endpoint does. It uses no proxy.
func NewClient(endpoint string, timeout time.Duration) (*http.Client, error) {
	u, err := url.Parse(endpoint)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || u.User != nil {
		return nil, errors.New("an endpoint must be https://host[:port] or http://host[:port], without credentials")
	}
	transport := &http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: idleConns, IdleConnTimeout: time.Minute}
	return &http.Client{
		Transport: guard{transport, originOf(u)},
		Timeout:   timeout,
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return ErrTooManyRedirects
			}
			return nil
		},
	}, nil
}

func originOf(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

type guard struct {
	*http.Transport
	allowed string
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.User != nil || originOf(request.URL) != g.allowed {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, fmt.Errorf("%w: only %s is", ErrNotAllowed, g.allowed)
	}
	response, err := g.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}
