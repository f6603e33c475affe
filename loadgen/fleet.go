package loadgen

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"

	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/mirror"
)

// fleet is the mirror client of each app instance. It is empty without a daemon.
type fleet struct {
	instances []*mirror.Client
	// skewed is the instance with another global version.
	skewed *mirror.Client
}

func (a *app) startFleet() (err error) {
	if a.DaemonURL == "" {
		return nil
	}
	for range a.Workload.Instances {
		client, err := a.newInstance(a.GlobalVersion)
		if err != nil {
			return err
		}
		a.fleet.instances = append(a.fleet.instances, client)
	}
	if a.Workload.Faults[workload.VersionSkew] > 0 {
		a.fleet.skewed, err = a.newInstance(a.skewedVersion())
	}
	return err
}

func (a *app) newInstance(version int) (*mirror.Client, error) {
	client, err := mirror.New(mirror.Options{
		URL: a.DaemonURL, Token: a.Token, Revision: a.Revision, TestPrefix: a.TestPrefix, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	client.SetGlobalVersion(version)
	for _, ns := range a.Namespaces {
		client.SetPolicy(ns.Name, ns.TTL, ns.Version)
	}
	return client, nil
}

// any picks an instance as a load balancer would, or nil.
func (f *fleet) any() *mirror.Client {
	if len(f.instances) == 0 {
		return nil
	}
	return f.instances[rand.IntN(len(f.instances))]
}

// close sends what is queued, and counts the events that the daemon never took.
func (f *fleet) close(ctx context.Context) (lost int64) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, client := range append(slices.Clone(f.instances), f.skewed) {
		if client != nil {
			_ = client.Close(ctx) // what it fails to send is counted next
			stats := client.Stats()
			lost += stats.Rejected + stats.Invalid + stats.DroppedReads + stats.DroppedInvalidations
		}
	}
	return lost
}
