package daemon

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/projection"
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

// EngineOptions are those of an engine for c on these connections.
func (conns *Connections) EngineOptions(c *config.Config, key *secret.Key) shadow.Options {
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

// Diagnosis is one line of `shadowd check`.
type Diagnosis struct {
	Subject string `json:"subject"`
	Status  string `json:"status"`
	Detail  string `json:"detail"`
}

// The statuses of a Diagnosis.
const (
	StatusOK      = "ok"
	StatusWarning = "warning"
	StatusError   = "error"
)

// Diagnose tries each connection, and looks for settings that would lose evidence or burden the app's cache.
func (conns *Connections) Diagnose(ctx context.Context, c *config.Config) (found []Diagnosis) {
	where := map[string]string{
		dependencySource: strings.TrimSuffix("Firestore, project "+c.Source.Project+", emulator at "+c.Source.Emulator, ", emulator at "),
		dependencyShadow: store.Redact(c.Shadow.URL), dependencyState: store.Redact(c.State.URL), dependencyLive: store.Redact(c.Live.URL),
	}
	pings := conns.pings()
	pings[0].try = func(ctx context.Context) error { return conns.readOneDocument(ctx, c) }
	for _, p := range pings {
		tryCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := p.try(tryCtx)
		cancel()
		if err != nil {
			found = append(found, Diagnosis{p.dependency, StatusError, where[p.dependency] + ": " + err.Error()})
			continue
		}
		found = append(found, Diagnosis{p.dependency, StatusOK, where[p.dependency]})
		for _, warning := range conns.warnings(ctx, c, p.dependency) {
			found = append(found, Diagnosis{p.dependency, StatusWarning, warning})
		}
	}
	return found
}

func (conns *Connections) readOneDocument(ctx context.Context, c *config.Config) error {
	ns, sent := c.Namespaces[0], time.Now()
	var readTime time.Time
	err := conns.Source.Read(ctx, []string{ns.Path(c.TestPrefix + "check-0")}, projection.Mask(ns), time.Time{}, func(_ int, doc shadow.Document) {
		readTime = time.UnixMicro(doc.Read)
	})
	if off := max(sent.Sub(readTime), time.Until(readTime)); err == nil && off > c.Verify.ClockSlack() {
		return fmt.Errorf("this machine's clock is %v off Firestore's, so every verdict would be unverified; set it by NTP", off.Round(time.Millisecond))
	}
	return err
}

func (conns *Connections) warnings(ctx context.Context, c *config.Config, dependency string) (warnings []string) {
	if dependency == dependencyState {
		info := serverInfo(ctx, c.State.URL)
		// Evidence has no expiry, so only the allkeys policies can evict it.
		if policy := info["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys") {
			warnings = append(warnings, "its eviction policy is "+policy+", which can drop the evidence; set maxmemory-policy to noeviction or a volatile policy")
		}
		if info["aof_enabled"] == "0" && c.State.Partitions > 0 {
			warnings = append(warnings, "it has no append-only file, so a restart loses acknowledged events; set appendonly yes")
		}
	}
	address, ours := map[string]string{dependencyState: c.State.URL, dependencyShadow: c.Shadow.URL}[dependency]
	if !ours || (dependency == dependencyState && address == c.Shadow.URL) {
		return warnings
	}
	if id := serverInfo(ctx, address)["run_id"]; address == c.Live.URL || (id != "" && id == serverInfo(ctx, c.Live.URL)["run_id"]) {
		warnings = append(warnings, "it shares a server with the live cache, and so its memory, load and evictions; give shadowd a Redis of its own")
	}
	return warnings
}

// serverInfo is empty for a store that isn't Redis, or that doesn't allow INFO.
func serverInfo(ctx context.Context, address string) map[string]string {
	info := map[string]string{}
	client, err := redisstore.Dial(address)
	if err != nil {
		return info
	}
	defer client.Close()
	for line := range strings.Lines(client.Info(ctx).Val()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return info
}
