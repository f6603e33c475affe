package redisstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/shadowd/shadowd/shadow/store"
)

// A cache that is slow is worse than none, so give up much sooner than go-redis would.
const (
	defaultTimeout = time.Second
	defaultRetries = 1
)

var urlPattern = regexp.MustCompile(`(?i)^rediss?(\+sentinel|\+cluster)?://`)

// go-redis logs every failed dial to stderr, though the caller gets the same error.
var silenceLogger = sync.OnceFunc(logging.Disable)

// IsURL reports whether Dial knows the scheme of rawURL.
func IsURL(rawURL string) bool { return urlPattern.MatchString(rawURL) }

// Dial returns a client that connects on first use and reconnects by itself.
// It switches off go-redis's process-wide logger.
//
//	redis://[user:password@]host[:port][/db]
//	redis+cluster://[user:password@]host:port[?addr=host:port]
//	redis+sentinel://[user:password@]host:port[/db]?master_name=NAME[&addr=host:port][&password=MASTER_PASSWORD]
//
// Begin with rediss for TLS, where ca_file names a private authority. Other parameters are go-redis's.
func Dial(rawURL string) (redis.UniversalClient, error) {
	client, _, err := dial(rawURL, store.Options{})
	return client, err
}

func dial(rawURL string, opts store.Options) (redis.UniversalClient, store.Options, error) {
	u, opts, err := store.ParseURL(rawURL, opts)
	if err != nil {
		return nil, opts, err
	}
	if !IsURL(rawURL) {
		return nil, opts, errors.New("a Redis URL begins with redis:// or rediss://, or has +sentinel or +cluster before the ://")
	}
	silenceLogger()
	client, err := newClient(u)
	if err != nil && u.Query().Has("password") {
		// go-redis quotes the parameter that it refuses, which could be the tail of a password.
		err = errors.New("the Redis URL has a bad database number or parameter, or lacks master_name; percent-encode any & in a password")
	}
	return client, opts, err
}

func newClient(u *url.URL) (redis.UniversalClient, error) {
	plain, query := *u, u.Query()
	var topology string
	plain.Scheme, topology, _ = strings.Cut(u.Scheme, "+")
	roots, err := loadAuthority(query.Get("ca_file"), plain.Scheme)
	if err != nil {
		return nil, err
	}
	query.Del("ca_file")
	plain.RawQuery = query.Encode()
	tune := func(config *tls.Config, dialTimeout, readTimeout *time.Duration, dialAttempts *int) {
		if config != nil {
			config.RootCAs = roots
		}
		*dialTimeout, *readTimeout = cmp.Or(*dialTimeout, defaultTimeout), cmp.Or(*readTimeout, defaultTimeout)
		*dialAttempts = cmp.Or(*dialAttempts, 1)
	}
	noNotifications := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	switch topology {
	case "sentinel":
		o, err := redis.ParseFailoverURL(plain.String())
		if err != nil {
			return nil, err
		}
		if o.MasterName == "" || o.RouteByLatency || o.RouteRandomly {
			return nil, errors.New("a Sentinel URL needs ?master_name=NAME, and can't route reads to replicas")
		}
		tune(o.TLSConfig, &o.DialTimeout, &o.ReadTimeout, &o.DialerRetries)
		o.ContextTimeoutEnabled, o.MaxRetries = true, cmp.Or(o.MaxRetries, defaultRetries)
		return redis.NewFailoverClient(o), nil
	case "cluster":
		o, err := redis.ParseClusterURL(plain.String())
		if err != nil {
			return nil, err
		}
		if database := strings.Trim(u.Path, "/"); database != "" && database != "0" {
			return nil, errors.New("a Redis Cluster has only database 0")
		}
		tune(o.TLSConfig, &o.DialTimeout, &o.ReadTimeout, &o.DialerRetries)
		o.ContextTimeoutEnabled, o.MaintNotificationsConfig = true, noNotifications
		return redis.NewClusterClient(o), nil
	default:
		o, err := redis.ParseURL(plain.String())
		if err != nil {
			return nil, err
		}
		tune(o.TLSConfig, &o.DialTimeout, &o.ReadTimeout, &o.DialerRetries)
		o.ContextTimeoutEnabled, o.MaxRetries = true, cmp.Or(o.MaxRetries, defaultRetries)
		o.MaintNotificationsConfig = noNotifications
		return redis.NewClient(o), nil
	}
}

// loadAuthority returns nil, which means the system's authorities, for no path.
func loadAuthority(path, scheme string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	if scheme != "rediss" {
		return nil, errors.New("ca_file needs TLS: begin the URL with rediss")
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, errors.New("ca_file holds no PEM certificate")
	}
	return roots, nil
}
