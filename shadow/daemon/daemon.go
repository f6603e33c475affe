// Package daemon is `shadowd serve`: the HTTP API round the pipeline, and its life from start to drain.
package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/daemon/internal/metrics"
	"github.com/shadowd/shadowd/shadow/daemon/internal/streams"
	"github.com/shadowd/shadowd/shadow/gate/state"
	"github.com/shadowd/shadowd/shadow/recording"
	"github.com/shadowd/shadowd/shadow/secret"
)

// DefaultListen is where the daemon listens unless told otherwise.
const DefaultListen = "127.0.0.1:8080"

const maxConnections = 10_000

// Options start a daemon. Those after Listen may be left out.
type Options struct {
	Config *config.Config
	Key    *secret.Key
	Listen string

	// Token allows everything, and is required off loopback. ReadToken can only read.
	Token, ReadToken string
	TLS              *tls.Config
	// Sandbox is the embedded stores that Config names, if it does. It enables the /sandbox endpoints.
	Sandbox   *sandbox.Sandbox
	Recording *recording.Writer
	Profiling bool
	Version   string
	Log       *slog.Logger
	Tracer    trace.Tracer
}

// setup is a configuration, with what is built from it.
type setup struct {
	*config.Config
	parser    *shadow.Parser
	documents func() (*loadgen.Documents, error) // for the sandbox
}

func newSetup(c *config.Config) *setup {
	documents := sync.OnceValues(func() (*loadgen.Documents, error) { return loadgen.NewDocuments(c.Namespaces) })
	return &setup{c, shadow.NewParser(c.Namespaces, c.Live.URL != ""), documents}
}

// Daemon is a running shadowd.
type Daemon struct {
	*Connections
	opts     Options
	log      *slog.Logger
	tracer   trace.Tracer
	current  atomic.Pointer[setup]
	book     *state.Store
	streams  *streams.Streams
	leases   *redsync.Redsync
	member   string
	joined   atomic.Bool
	metrics  *metrics.Metrics
	answers  answerCache
	app      *sandboxApp
	bodies   *semaphore.Weighted
	listener net.Listener
	server   *http.Server

	stopBackground, stopLeases context.CancelFunc
	background, retirements    sync.WaitGroup
	// changing is held while pipelines start or restart, and renewing while leases are renewed.
	changing, renewing sync.Mutex
	// swapping holds batches back while a reload replaces the pipelines.
	swapping sync.RWMutex

	mu       sync.Mutex
	tenures  []*tenure // by partition
	health   map[string]error
	stopping bool
}

// Start listens, and begins to work. It doesn't wait for the stores: /-/ready says when they answer.
func Start(ctx context.Context, opts Options) (*Daemon, error) {
	listener, err := listen(opts)
	if err != nil {
		return nil, err
	}
	conns, err := Connect(ctx, opts.Config)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	d := &Daemon{
		Connections: conns, opts: opts, listener: listener,
		log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), tracer: cmp.Or[trace.Tracer](opts.Tracer, noop.Tracer{}),
		book: state.New(conns.State), streams: streams.New(conns.State, opts.Key, opts.Config.State.Partitions),
		leases: redsync.New(goredis.NewPool(conns.State)), bodies: semaphore.NewWeighted(maxBodiesInFlight), health: map[string]error{},
	}
	d.current.Store(newSetup(opts.Config))
	d.member, d.tenures = d.memberName(), make([]*tenure, d.partitions())
	d.metrics = metrics.New(opts.Version, d.snapshot)
	if opts.Sandbox != nil {
		if d.app, err = d.newSandboxApp(); err != nil {
			return nil, errors.Join(err, listener.Close(), conns.Close())
		}
	}
	d.startBackground()
	d.server = &http.Server{
		Handler: d.handler(), TLSConfig: opts.TLS, ErrorLog: slog.NewLogLogger(d.log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: readTimeout, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
	}
	go func() {
		if err := d.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.noteHealth("listener", err)
		}
	}()
	d.log.Info("listening", "url", d.URL(), "version", opts.Version, "namespaces", len(opts.Config.Namespaces), "partitions", opts.Config.State.Partitions)
	return d, nil
}

func listen(opts Options) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", opts.Listen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("give the address to listen on as HOST:PORT: %w", err)
	case opts.Token == "" && (!address.IP.IsLoopback() || opts.ReadToken != ""):
		return nil, fmt.Errorf("set %s: an address other than loopback needs it, and so does %s", TokenVariable, ReadTokenVariable)
	case opts.Token != "" && opts.Token == opts.ReadToken:
		return nil, fmt.Errorf("%s must differ from %s, or it could write too", ReadTokenVariable, TokenVariable)
	}
	tcp, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	listener := netutil.LimitListener(tcp, maxConnections)
	if opts.TLS != nil {
		listener = tls.NewListener(listener, opts.TLS)
	}
	return listener, nil
}

func (d *Daemon) startBackground() {
	ctx, stop := context.WithCancel(context.Background())
	leaseCtx, stopLeases := context.WithCancel(context.Background())
	d.stopBackground, d.stopLeases = stop, stopLeases
	d.health[dependencyLease] = errNotTried
	d.balance(ctx) // so that a daemon whose stores are up takes the first batch that it is sent
	for _, p := range d.pings() {
		d.noteHealth(p.dependency, errNotTried)
		d.background.Go(func() { wait.Every(ctx, pingInterval, func() { d.ping(ctx, p) }) })
	}
	go wait.Every(leaseCtx, leaseInterval, func() { d.keepLeases(leaseCtx) })
	d.background.Go(func() { wait.Every(ctx, leaseInterval, func() { d.balance(ctx) }) })
	d.background.Go(func() { wait.Every(ctx, gateInterval, func() { d.gates(ctx, "") }) })
	if d.opts.Recording != nil {
		d.background.Go(func() {
			wait.Every(ctx, commitInterval, func() { d.noteHealth(dependencyRecording, d.opts.Recording.Flush()) })
		})
	}
}

func (d *Daemon) setup() *setup { return d.current.Load() }

// URL is where the daemon can be reached.
func (d *Daemon) URL() string {
	if d.opts.TLS != nil {
		return "https://" + d.listener.Addr().String()
	}
	return "http://" + d.listener.Addr().String()
}

// Close stops taking batches, judges those in hand, saves the evidence, and only then stops answering.
func (d *Daemon) Close() error {
	d.log.Info("draining")
	d.stopBackground()
	d.background.Wait()
	d.changing.Lock()
	defer d.changing.Unlock()
	d.mu.Lock()
	d.stopping = true
	for partition, t := range d.tenures {
		if t != nil && !t.retiring {
			t.retiring = true
			d.retirements.Go(func() { d.retire(partition, t) })
		}
	}
	d.mu.Unlock()
	d.retirements.Wait()
	d.stopLeases()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	d.State.ZRem(ctx, membersKey, d.member) // or else it runs out
	if d.server.Shutdown(ctx) != nil {
		_ = d.server.Close()
	}
	d.log.Info("stopped")
	return d.Connections.Close()
}
