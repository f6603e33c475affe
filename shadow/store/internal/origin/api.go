package origin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/shadowd/shadowd/shadow/store/internal/record"
)

var transientStatuses = []int{
	http.StatusTooManyRequests, http.StatusInternalServerError,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// ErrUnfinished asks Retry for another attempt.
var ErrUnfinished = errors.New("the service is throttling, and left part of a batch unprocessed")

// statusError is a reply outside 2xx. It leaves out the service's message, which can quote a value.
type statusError struct {
	status    int
	code      string
	transient bool
}

func (e *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.status, e.code))
}

// API posts JSON to one service. Every call must be safe to repeat.
type API struct {
	Client *http.Client
	// Authorize runs before each attempt.
	Authorize func(request *http.Request, body []byte) error
	// Explain reads the service's own code from a refusal, and whether it will pass.
	Explain func(body []byte) (code string, transient bool)
}

// Retry repeats attempt with backoff while its failure is transient, within CallTimeout.
func Retry(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 25 * time.Millisecond, MaxInterval: time.Second, Multiplier: 2, RandomizationFactor: 0.5,
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := attempt(ctx)
		if refusal, ok := errors.AsType[*statusError](err); ok && refusal.transient || errors.Is(err, ErrUnfinished) {
			return struct{}{}, err
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithBackOff(pauses))
	if stopped, ok := errors.AsType[*backoff.RetryError](err); ok && errors.Is(stopped.Cause, backoff.ErrPermanent) {
		return stopped.LastErr
	}
	return err
}

// Call is Post with a plain JSON header, under Retry.
func (a API) Call(ctx context.Context, url string, payload, reply any) error {
	header := http.Header{"Content-Type": {"application/json"}}
	return Retry(ctx, func(ctx context.Context) error { return a.Post(ctx, url, header, payload, reply) })
}

// Post makes one attempt, and decodes the answer into reply unless that is nil.
func (a API) Post(ctx context.Context, url string, header http.Header, payload, reply any) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(payload); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body.Bytes()))
	if err != nil {
		return err
	}
	request.Header = header.Clone()
	if err := a.Authorize(request, body.Bytes()); err != nil {
		return fmt.Errorf("credentials: %w", err)
	}
	// Never sent, but lets net/http repeat a POST that met a closed idle connection.
	request.Header["Idempotency-Key"] = nil
	response, err := a.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return a.decode(response, reply)
}

func (a API) decode(response *http.Response, reply any) error {
	text, err := io.ReadAll(response.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return record.ErrReplyTooLarge
	}
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		code, transient := a.Explain(text)
		return &statusError{response.StatusCode, code, transient || slices.Contains(transientStatuses, response.StatusCode)}
	}
	if reply != nil && json.Unmarshal(text, reply) != nil {
		return errors.New("the reply is not the JSON that this service should send")
	}
	return nil
}

// Close drops idle connections.
func (a API) Close() error {
	a.Client.CloseIdleConnections()
	return nil
}
