package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/secret"
	"github.com/shadowd/shadowd/shadow/source"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

// Connections are the source and the stores of a configuration. Each connects on first use.
type Connections struct {
	Source *source.Firestore
	Shadow store.Store
	// Live is nil without live.url, and can't be written to.
	Live  store.Store
	State redis.UniversalClient

	closers []func() error
}

// Connect opens everything that c names.
func Connect(ctx context.Context, c *config.Config) (_ *Connections, err error) {
	conns := new(Connections)
	defer func() {
		if err != nil {
			_ = conns.Close()
		}
	}()
	if conns.Source, err = source.Open(ctx, c.Target()); err != nil {
		return nil, err
	}
	conns.closers = append(conns.closers, conns.Source.Close)
	if conns.Shadow, err = stores.Open(c.Shadow.URL, store.Options{}); err != nil {
		return nil, fmt.Errorf("shadow.url: %w", err)
	}
	conns.closers = append(conns.closers, conns.Shadow.Close)
	if conns.State, err = redisstore.Dial(c.State.URL); err != nil {
		return nil, fmt.Errorf("state.url: %w", err)
	}
	conns.closers = append(conns.closers, conns.State.Close)
	if c.Live.URL != "" {
		if conns.Live, err = stores.Open(c.Live.URL, store.Options{ReadOnly: true}); err != nil {
			return nil, fmt.Errorf("live.url: %w", err)
		}
		conns.closers = append(conns.closers, conns.Live.Close)
	}
	return conns, nil
}

// Close ends every connection.
func (conns *Connections) Close() (err error) {
	for _, closeOne := range conns.closers {
		err = errors.Join(err, closeOne())
	}
	return err
}

// engineOptions are those of an engine for c on these connections.
func (conns *Connections) engineOptions(c *config.Config, key *secret.Key) shadow.Options {
	return shadow.Options{
		Namespaces: c.Namespaces, Verify: c.Verify, History: conns.Source, Shadow: conns.Shadow, Key: key,
		Live: conns.Live, GlobalVersion: c.Live.GlobalVersion, Recheck: c.Audit.AfterInvalidation, TestPrefix: c.TestPrefix,
	}
}

// The dependencies, as metrics and readiness name them.
const (
	dependencySource = "source"
	dependencyShadow = "shadow"
	dependencyLive   = "live"
	dependencyState  = "state"
	dependencyLease  = "lease"
)

type ping struct {
	dependency string
	try        func(context.Context) error
}

// pings cost no billed read of the source.
func (conns *Connections) pings() []ping {
	pings := []ping{
		{dependencySource, conns.Source.Ping},
		{dependencyShadow, func(ctx context.Context) error { return store.Ping(ctx, conns.Shadow) }},
		{dependencyState, func(ctx context.Context) error { return conns.State.Ping(ctx).Err() }},
	}
	if conns.Live != nil {
		pings = append(pings, ping{dependencyLive, func(ctx context.Context) error { return store.Ping(ctx, conns.Live) }})
	}
	return pings
}
