package daemon

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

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
