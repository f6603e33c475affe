package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/store"
)

// remote is a running daemon, named by --url.
type remote struct{ url string }

func addRemoteFlag(cmd *cobra.Command) *remote {
	r := new(remote)
	cmd.Flags().StringVar(&r.url, "url", "", "the daemon's `address` (default $SHADOWD_URL, or http://"+daemon.DefaultListen+")")
	return r
}

func (r *remote) address() string {
	return strings.TrimRight(cmp.Or(r.url, os.Getenv("SHADOWD_URL"), "http://"+daemon.DefaultListen), "/")
}

func daemonToken() string {
	return cmp.Or(os.Getenv(daemon.TokenVariable), os.Getenv(daemon.ReadTokenVariable))
}

var errBadURL = errors.New("--url or $SHADOWD_URL must be like http://" + daemon.DefaultListen)

// refusal is any answer but 200.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the daemon answered %d: %s", r.status, r.message)
}

// isPermanent reports whether asking again would only give err again.
func isPermanent(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return errors.Is(err, errBadURL) || ok && refused.status < http.StatusInternalServerError
}

// call sends a GET, or with a body a POST, and decodes the answer into reply.
func (r *remote) call(ctx context.Context, path string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	method, text := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		text, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, r.address()+path, bytes.NewReader(text))
	if err != nil || request.URL.Host == "" {
		return errBadURL
	}
	if token := daemonToken(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("reach the daemon at %s: %w", store.Redact(r.address()), failed.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		answer := api.Error{Error: http.StatusText(response.StatusCode)}
		_ = json.NewDecoder(response.Body).Decode(&answer) // a proxy's refusal isn't JSON
		return &refusal{response.StatusCode, printable(answer.Error)}
	}
	if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
		return fmt.Errorf("%s did not answer as shadowd does: %w", store.Redact(r.address()), err)
	}
	return nil
}

// ttls returns the daemon's namespaces, each with its TTL.
func (r *remote) ttls(ctx context.Context) (map[string]time.Duration, error) {
	var reply api.Namespaces
	err := r.call(ctx, "/v1/namespaces", nil, &reply)
	ttls := map[string]time.Duration{}
	for _, ns := range reply.Namespaces {
		ttls[ns.Name] = time.Duration(ns.TTL * float64(time.Second))
	}
	return ttls, err
}

// runQuery selects a test run if --run was given, even as empty text, which the daemon refuses.
func runQuery(cmd *cobra.Command, run string) string {
	if !cmd.Flags().Changed("run") {
		return ""
	}
	return "?" + url.Values{"run": {run}}.Encode()
}
