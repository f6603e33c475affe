package loadgen

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/shadowd/shadowd/internal/pyjson"
	"github.com/shadowd/shadowd/loadgen/internal/quiet"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

// daemon calls shadowd's API. net/http would cost more CPU for each check than all the rest of a run.
type daemon struct {
	client             *fasthttp.HostClient
	url, authorization string
	checkURI           fasthttp.URI
	// staged holds the namespaces of the stages last seen.
	staged []string
}

func newDaemon(o *Options) (*daemon, error) {
	u, err := url.Parse(o.DaemonURL)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("the daemon's URL must be like http://127.0.0.1:8080")
	}
	secure := u.Scheme == "https"
	d := &daemon{url: o.DaemonURL, client: &fasthttp.HostClient{
		Addr: fasthttp.AddMissingPort(u.Host, secure), IsTLS: secure, MaxConns: o.Concurrency + 1,
		ConnPoolStrategy: fasthttp.LIFO, ReadTimeout: 3 * callTimeout, NoDefaultUserAgentHeader: true, DisablePathNormalizing: true,
		Dial: func(address string) (net.Conn, error) { return quiet.Dial(address, callTimeout) },
	}}
	if o.Token != "" {
		d.authorization = "Bearer " + o.Token
	}
	return d, d.checkURI.Parse(nil, []byte(o.DaemonURL+"/v1/check"))
}

// do sends request, and hands the body of a 200 to use.
func (d *daemon) do(request *fasthttp.Request, use func(body []byte) error) error {
	response := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(response)
	defer fasthttp.ReleaseRequest(request)
	if d.authorization != "" {
		request.Header.Set("Authorization", d.authorization)
	}
	if err := d.client.Do(request, response); errors.Is(err, fasthttp.ErrConnectionClosed) {
		return errors.New("the daemon closed the connection without an answer")
	} else if err != nil {
		return fmt.Errorf("call the daemon: %w", err)
	}
	if status := response.StatusCode(); status != fasthttp.StatusOK {
		var refusal api.Error
		_ = json.Unmarshal(response.Body(), &refusal) // a proxy's refusal has only its status
		return fmt.Errorf("the daemon answered %d: %s", status, cmp.Or(refusal.Error, fasthttp.StatusMessage(status)))
	}
	if err := use(response.Body()); err != nil {
		return fmt.Errorf("the daemon's answer: %w", err)
	}
	return nil
}

func (d *daemon) get(path string, into any) error {
	request := fasthttp.AcquireRequest()
	request.SetRequestURI(d.url + path)
	return d.do(request, func(body []byte) error { return json.Unmarshal(body, into) })
}

// pending is not zero while a run has events without a verdict.
func (d *daemon) pending(run string) (most int, err error) {
	var gates api.Gates
	err = d.get("/v1/gates?run="+run, &gates)
	d.staged = nil
	for _, gate := range gates.Gates {
		most, d.staged = max(most, gate.Pending), append(d.staged, gate.Namespaces...)
	}
	return most, err
}

func (d *daemon) hasStagesFor(namespaces []*projection.Namespace) bool {
	return !slices.ContainsFunc(namespaces, func(ns *projection.Namespace) bool { return !slices.Contains(d.staged, ns.Name) })
}

func (d *daemon) findings(run string) ([]api.Finding, error) {
	var found api.Findings
	err := d.get("/v1/findings?limit=100000&run="+run, &found)
	return found.Findings, err
}

// check posts to /v1/check. Neither name holds anything that JSON must escape.
func (d *daemon) check(namespace, id string) (result api.Result, verdict api.Verdict, err error) {
	request := fasthttp.AcquireRequest()
	request.SetURI(&d.checkURI)
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.SetContentType("application/json")
	for _, part := range [...]string{`{"namespace":"`, namespace, `","id":"`, id, `"}`} {
		request.AppendBodyString(part)
	}
	err = d.do(request, func(body []byte) (failure error) {
		s := pyjson.Scan(body)
		if s.Peek() != pyjson.Object {
			return errors.New("it is not a JSON object")
		}
		s.Open()
		for name, ok := s.Member(); ok; name, ok = s.Member() {
			switch string(name) {
			case "result":
				result = api.Result(s.Text())
			case "verdict":
				verdict = api.Verdict(s.Text())
			case "error":
				failure = errors.New(string(s.Text()))
			default:
				s.Raw()
			}
		}
		return cmp.Or(s.End(), failure)
	})
	return result, verdict, err
}

func (d *daemon) Close() error {
	d.client.CloseIdleConnections()
	return nil
}
