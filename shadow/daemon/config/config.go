// Package config reads and checks shadowd's one YAML file.
package config

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/strictyaml"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/source"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

// Starter is the file that `shadowd init` writes. It covers the whole rollout.
//
//go:embed shadowd.yaml
var Starter []byte

// MaxPartitions is the most that state.partitions may be.
const MaxPartitions = 64

// SandboxBudget lets the judge compare every read, since embedded stores send no bill.
const SandboxBudget = 1e6

// Config is a checked configuration.
type Config struct {
	Source struct {
		Project   string  `yaml:"project"`
		Database  string  `yaml:"database"`
		ReadPrice float64 `yaml:"price_per_100k_reads"`
		// Emulator comes from the environment.
		Emulator string
	} `yaml:"source"`
	Live struct {
		URL           string `yaml:"url"`
		GlobalVersion int    `yaml:"global_version"`
	} `yaml:"live"`
	Shadow struct {
		URL string `yaml:"url"`
	} `yaml:"shadow"`
	State struct {
		URL        string `yaml:"url"`
		Partitions int    `yaml:"partitions"`
	} `yaml:"state"`
	Verify shadow.Verify `yaml:"verify"`
	Audit  struct {
		Every             time.Duration `yaml:"every"`
		AfterInvalidation bool          `yaml:"after_invalidation"`
	} `yaml:"audit"`
	Prometheus struct {
		URL string `yaml:"url"`
	} `yaml:"prometheus"`
	TestPrefix string                     `yaml:"test_prefix"`
	Specs      map[string]projection.Spec `yaml:"namespaces"`
	Stages     []gate.Stage               `yaml:"stages"`

	// Namespaces are Specs compiled, in the file's order.
	Namespaces []*projection.Namespace
	Plan       *gate.Plan
}

// SetDefaults implements strictyaml.Defaulter.
func (c *Config) SetDefaults() {
	c.Source.Database, c.Source.ReadPrice = "(default)", api.DefaultReadPrice
	c.Live.GlobalVersion, c.Verify, c.TestPrefix = 1, shadow.DefaultVerify, api.DefaultTestPrefix
	c.Audit.AfterInvalidation = true
}

// Load reads the file at path, or Starter if path is empty. With a sandbox, its stores replace those of the file.
func Load(path string, embedded *sandbox.Sandbox) (*Config, error) {
	if path == "" {
		return Parse("the starter configuration", bytes.NewReader(Starter), os.LookupEnv, embedded)
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w; `shadowd init` writes a configuration to start from", err)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return Parse(path, file, os.LookupEnv, embedded)
}

// Parse reads a configuration, with the environment given by lookup. The error names every problem that it can.
func Parse(name string, text io.Reader, lookup func(string) (string, bool), embedded *sandbox.Sandbox) (*Config, error) {
	c := new(Config)
	c.SetDefaults()
	file, err := strictyaml.Decode(name, text, lookup, c)
	if err != nil {
		return nil, err
	}
	c.Source.Emulator, _ = lookup(source.EmulatorVariable)
	if embedded != nil {
		c.Source.Project, c.Source.Database, c.Source.Emulator = sandbox.Project, "(default)", embedded.FirestoreAddr
		c.Live.URL, c.Shadow.URL, c.State.URL = embedded.RedisURL+"/0", embedded.RedisURL+"/1", ""
		if file.Line("verify.budget") == 0 {
			c.Verify.Budget = SandboxBudget
		}
	}
	c.State.URL = cmp.Or(c.State.URL, c.Shadow.URL)
	if err := errors.Join(c.checkSettings(file), c.checkStores(file), c.compileNamespaces(file)); err != nil {
		return nil, err
	}
	return c, c.compileStages(file)
}

var resourceID = regexp.MustCompile(`^[A-Za-z0-9(][A-Za-z0-9_.:()-]*$`)

func (c *Config) checkSettings(file *strictyaml.File) error {
	var problems []error
	require := func(holds bool, path, fix string) {
		if !holds {
			problems = append(problems, file.Errorf(path, "%s", fix))
		}
	}
	v := c.Verify
	require(resourceID.MatchString(c.Source.Project), "source.project", "give the id of the Google Cloud project that holds the documents")
	require(resourceID.MatchString(c.Source.Database), "source.database", "give the id of the Firestore database, or leave this out for (default)")
	require(c.Source.ReadPrice >= 0 && c.Source.ReadPrice < 1e6, "source.price_per_100k_reads", "give dollars, as 0.0356")
	require(c.Live.GlobalVersion >= 1, "live.global_version", "give the app's FIRESTORE_CACHE_GLOBAL_VERSION, from 1")
	require(c.State.Partitions >= 0 && c.State.Partitions <= MaxPartitions, "state.partitions", fmt.Sprintf("give up to %d, or leave this out for one daemon", MaxPartitions))
	require(v.Tolerance <= 10*time.Second, "verify.tolerance", "give at most 10s: it is the gap between a write and its invalidation")
	require(v.Settle <= time.Minute, "verify.settle", "give at most 1m")
	require(v.Window <= time.Minute, "verify.window", "give at most 1m")
	require(v.Budget > 0 && v.Budget <= 1e12, "verify.budget", "give the documents to read each second, above 0; a large number lifts the budget")
	require(v.ControlRate >= 0 && v.ControlRate <= 1, "verify.control_rate", "give a share from 0 to 1")
	require(c.Audit.Every == 0 || c.Live.URL != "", "audit.every", "an audit reads the app's cache, so set live.url")
	require(c.TestPrefix != "" && api.CheckID(c.TestPrefix+"0") == nil, "test_prefix", "give a prefix that no real id has, without a slash")
	prometheus, err := url.Parse(c.Prometheus.URL)
	require(c.Prometheus.URL == "" || (err == nil && prometheus.Host != "" && (prometheus.Scheme == "http" || prometheus.Scheme == "https")),
		"prometheus.url", "give Prometheus's address, as http://prometheus:9090")
	return errors.Join(problems...)
}

func (c *Config) checkStores(file *strictyaml.File) error {
	if c.Shadow.URL == "" {
		return file.Errorf("shadow.url", "give the store for shadow entries, as redis://127.0.0.1:6379/1")
	}
	for _, s := range [][2]string{{"live.url", c.Live.URL}, {"shadow.url", c.Shadow.URL}, {"state.url", c.State.URL}} {
		path, address := s[0], s[1]
		if address == "" {
			continue
		}
		if path == "state.url" && !redisstore.IsURL(address) {
			return file.Errorf(path, "evidence and findings need a Redis: give one here, as redis://127.0.0.1:6379/1")
		}
		opened, err := stores.Open(address, store.Options{ReadOnly: true})
		if err != nil {
			return file.Errorf(path, "%v", err)
		}
		_, canScan := opened.(store.Scanner)
		_ = opened.Close()
		if path == "live.url" && c.Audit.Every > 0 && !canScan {
			return file.Errorf("audit.every", "%v; remove this", shadow.ErrCannotScan)
		}
	}
	return nil
}

func (c *Config) compileNamespaces(file *strictyaml.File) error {
	if len(c.Specs) == 0 || len(c.Specs) > shadow.MaxNamespaces {
		return file.Errorf("namespaces", "define from 1 to %d namespaces; `shadowd init` writes examples", shadow.MaxNamespaces)
	}
	var problems []error
	for _, name := range slices.SortedFunc(maps.Keys(c.Specs), func(a, b string) int {
		return cmp.Or(file.Line("namespaces."+a)-file.Line("namespaces."+b), cmp.Compare(a, b))
	}) {
		ns, err := projection.Compile(name, c.Specs[name])
		if problem, ok := errors.AsType[*projection.SpecError](err); ok {
			problems = append(problems, file.Errorf("namespaces."+name+"."+problem.Key, "%s", problem.Problem))
		} else if err != nil {
			problems = append(problems, file.Errorf("namespaces."+name, "%v", err))
		}
		c.Namespaces = append(c.Namespaces, ns)
	}
	return errors.Join(problems...)
}

func (c *Config) compileStages(file *strictyaml.File) (err error) {
	c.Plan, err = gate.NewPlan(c.Stages, c.Namespaces, c.Source.Project+"/"+c.Source.Database, c.Verify.Tolerance)
	if problem, ok := errors.AsType[*gate.StageError](err); ok {
		return file.Errorf(fmt.Sprintf("stages.%d.%s", problem.Index, problem.Key), "%s", problem.Problem)
	}
	for i, stage := range c.Stages {
		if len(stage.Queries) > 0 && c.Prometheus.URL == "" {
			return file.Errorf(fmt.Sprintf("stages.%d.queries", i), "a query needs prometheus.url")
		}
	}
	return err
}

// Target is the database to read.
func (c *Config) Target() source.Target {
	return source.Target{Project: c.Source.Project, Database: c.Source.Database, Emulator: c.Source.Emulator}
}

// Namespace returns the namespace with a name, or nil.
func (c *Config) Namespace(name string) *projection.Namespace {
	if i := slices.IndexFunc(c.Namespaces, func(ns *projection.Namespace) bool { return ns.Name == name }); i >= 0 {
		return c.Namespaces[i]
	}
	return nil
}

// ConnectsLike reports whether other names the same source and stores.
func (c *Config) ConnectsLike(other *Config) bool {
	return c.Target() == other.Target() && c.Live.URL == other.Live.URL && c.Shadow == other.Shadow && c.State == other.State
}

// JudgesLike reports whether a pipeline that was built for c can go on under other.
func (c *Config) JudgesLike(other *Config) bool {
	return c.Verify == other.Verify && c.Audit == other.Audit && c.Live == other.Live && c.TestPrefix == other.TestPrefix &&
		slices.EqualFunc(c.Namespaces, other.Namespaces, func(a, b *projection.Namespace) bool {
			return a.Name == b.Name && reflect.DeepEqual(a.Spec, b.Spec)
		})
}
