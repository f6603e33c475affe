package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/recording"
	"github.com/shadowd/shadowd/shadow/secret"
)

type serveFlags struct {
	config          *configFlag
	listen, record  string
	tlsCert, tlsKey string
	sandbox, pprof  bool
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long:  "Run the daemon. SIGHUP reloads the configuration; SIGTERM or an interrupt drains and stops it.",
		Args:  cobra.NoArgs,
	}
	f := &serveFlags{config: addConfigFlag(cmd)}
	cmd.Flags().StringVar(&f.listen, "listen", daemon.DefaultListen, "the `address` to listen on; off loopback it needs $"+daemon.TokenVariable)
	cmd.Flags().BoolVar(&f.sandbox, "sandbox", false, "run on an embedded Redis and Firestore")
	cmd.Flags().StringVar(&f.record, "record", "", "append the traffic, pseudonymous, to this `file`")
	cmd.Flags().StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with this certificate `file`")
	cmd.Flags().StringVar(&f.tlsKey, "tls-key", "", "the certificate's key `file`")
	cmd.Flags().BoolVar(&f.pprof, "pprof", false, "serve profiles at /debug/pprof/")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) }
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) (err error) {
	ctx := cmd.Context()
	go paceCollector(ctx)
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	defer signal.Stop(reloads)
	opts := daemon.Options{
		Listen: f.listen, Token: os.Getenv(daemon.TokenVariable), ReadToken: os.Getenv(daemon.ReadTokenVariable),
		Profiling: f.pprof, Version: version(), Log: slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)),
	}
	load := f.config.load
	if f.sandbox {
		if opts.Sandbox, err = sandbox.Start(sandbox.Options{}); err != nil {
			return err
		}
		defer opts.Sandbox.Close()
		load = func() (*config.Config, error) { return f.config.loadOn(opts.Sandbox) }
	}
	if opts.Config, err = load(); err != nil {
		return err
	}
	if f.sandbox && os.Getenv(secret.Variable) == "" {
		opts.Key = secret.Random()
	} else if opts.Key, err = keyFromEnv(); err != nil {
		return err
	}
	if f.tlsCert != "" {
		certificate, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
		if err != nil {
			return fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		opts.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if f.record != "" {
		closeRecording, openErr := openRecording(f.record, &opts)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, closeRecording()) }()
	}
	tracer, flushSpans, err := daemon.TracerFromEnv(ctx, opts.Version)
	if err != nil {
		return err
	}
	defer func() {
		flushCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = flushSpans(flushCtx) // a collector that is down must not fail a shutdown
	}()
	opts.Tracer = tracer
	d, err := daemon.Start(context.WithoutCancel(ctx), opts)
	if err != nil {
		return err
	}
	for {
		select {
		case <-reloads:
			_ = d.Reload(load) // the log and a metric say how it went
		case <-ctx.Done():
			return d.Close()
		}
	}
}

// openRecording refuses to append to any other kind of file.
func openRecording(path string, opts *daemon.Options) (closeAll func() error, err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if info, statErr := file.Stat(); statErr == nil && info.Size() > 0 {
		_, err = recording.NewReader(file)
	}
	if err == nil {
		opts.Recording, err = recording.NewWriter(file, opts.Config.Namespaces, opts.Key, opts.Config.TestPrefix)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--record %s: %w", path, err), file.Close())
	}
	return func() error { return errors.Join(opts.Recording.Close(), file.Close()) }, nil
}

// startSandboxDaemon runs a daemon inside this process, on embedded stores and a free port.
func startSandboxDaemon(ctx context.Context, load func(*sandbox.Sandbox) (*config.Config, error)) (d *daemon.Daemon, opts daemon.Options, stop func(), err error) {
	opts = daemon.Options{Listen: "127.0.0.1:0", Key: secret.Random(), Version: version()}
	if opts.Sandbox, err = sandbox.Start(sandbox.Options{}); err != nil {
		return nil, opts, nil, err
	}
	if opts.Config, err = load(opts.Sandbox); err == nil {
		d, err = daemon.Start(ctx, opts)
	}
	if err != nil {
		opts.Sandbox.Close()
		return nil, opts, nil, err
	}
	return d, opts, func() {
		_ = d.Close() // its stores go with it
		opts.Sandbox.Close()
	}, nil
}
