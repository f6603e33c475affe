package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/config"
)

// loadTarget is the stores and the daemon of a load test.
type loadTarget struct {
	config  *configFlag
	daemon  remote
	staging bool
}

func addLoadTargetFlags(cmd *cobra.Command) *loadTarget {
	t := &loadTarget{config: addConfigFlag(cmd)}
	cmd.Flags().StringVar(&t.daemon.url, "url", "", "mirror to the daemon at this `address`, and use its embedded stores, or else the configuration's")
	cmd.Flags().BoolVar(&t.staging, "staging", false, "use the configuration's stores, with no daemon unless --url names one")
	return t
}

// open fills in the endpoints and the daemon's settings.
func (t *loadTarget) open(ctx context.Context, opts *loadgen.Options) (stop func(), err error) {
	var c *config.Config
	stop = func() {}
	if t.daemon.url != "" {
		opts.DaemonURL, opts.Token = t.daemon.address(), daemonToken()
	}
	switch {
	case t.staging:
		c, err = t.config.load()
	case t.daemon.url != "":
		c, err = t.configOfDaemon(ctx)
	default:
		// The daemon must outlive an interrupt, so that the run can end in order.
		d, started, stopDaemon, err := startSandboxDaemon(context.WithoutCancel(ctx), t.configWithoutBudget)
		if err != nil {
			return nil, err
		}
		c, opts.DaemonURL, stop = started.Config, d.URL(), stopDaemon
	}
	if err != nil {
		return nil, err
	}
	opts.Namespaces, opts.Source, opts.RedisURL = c.Namespaces, c.Target(), c.Live.URL
	opts.TestPrefix, opts.GlobalVersion, opts.Verify, opts.ReadPrice = c.TestPrefix, c.Live.GlobalVersion, c.Verify, c.Source.ReadPrice
	return stop, nil
}

func (t *loadTarget) configWithoutBudget(embedded *sandbox.Sandbox) (*config.Config, error) {
	c, err := t.config.loadOn(embedded)
	if err == nil {
		c.Verify.Budget = config.SandboxBudget
	}
	return c, err
}

func (t *loadTarget) configOfDaemon(ctx context.Context) (*config.Config, error) {
	var embedded api.Sandbox
	err := t.daemon.call(ctx, "/sandbox", nil, &embedded)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound {
		return t.config.load()
	} else if err != nil {
		return nil, err
	}
	return t.config.loadOn(&sandbox.Sandbox{RedisURL: embedded.RedisURL, FirestoreAddr: embedded.FirestoreAddr})
}
