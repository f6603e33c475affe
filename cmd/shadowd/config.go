package main

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/secret"
)

const defaultConfigPath = "shadowd.yaml"

// configFlag is --config.
type configFlag struct{ path string }

func addConfigFlag(cmd *cobra.Command) *configFlag {
	f := new(configFlag)
	cmd.Flags().StringVarP(&f.path, "config", "c", os.Getenv("SHADOWD_CONFIG"), "the configuration `file` (default $SHADOWD_CONFIG, or "+defaultConfigPath+")")
	return f
}

// exists reports whether a file was named, or the default one is there.
func (f *configFlag) exists() bool {
	_, err := os.Stat(defaultConfigPath)
	return f.path != "" || err == nil
}

func (f *configFlag) load() (*config.Config, error) {
	return config.Load(cmp.Or(f.path, defaultConfigPath), nil)
}

// loadOn puts the configuration on embedded stores. Without a file, it is the starter.
func (f *configFlag) loadOn(embedded *sandbox.Sandbox) (*config.Config, error) {
	if !f.exists() {
		return config.Load("", embedded)
	}
	return config.Load(cmp.Or(f.path, defaultConfigPath), embedded)
}

func configuredTTLs(c *config.Config) map[string]time.Duration {
	ttls := map[string]time.Duration{}
	for _, ns := range c.Namespaces {
		ttls[ns.Name] = ns.TTL
	}
	return ttls
}

func keyFromEnv() (*secret.Key, error) { return secret.New(os.Getenv(secret.Variable)) }
