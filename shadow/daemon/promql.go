package daemon

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/gate"
)

const (
	queryTimeout = 3 * time.Second
	// answerLife spares Prometheus a query for each of a burst of gate requests.
	answerLife = time.Second
)

// answerCache holds the latest answers to the stages' own queries.
type answerCache struct {
	mu      sync.Mutex
	config  *config.Config
	at      time.Time
	answers map[string]gate.Answer
}

func (c *answerCache) of(ctx context.Context, cfg *config.Config) map[string]gate.Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.config == cfg && time.Since(c.at) < answerLife {
		return c.answers
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	answers := map[string]gate.Answer{}
	var asking sync.WaitGroup
	var answered sync.Mutex
	for _, stage := range cfg.Stages {
		for _, query := range stage.Queries {
			asking.Go(func() {
				values, err := ask(ctx, cfg.Prometheus.URL, query.Query)
				answered.Lock()
				defer answered.Unlock()
				answers[query.Query] = gate.Answer{Values: values, Err: err}
			})
		}
	}
	asking.Wait()
	c.config, c.at, c.answers = cfg, time.Now(), answers
	return answers
}

func ask(ctx context.Context, address, query string) (values []float64, err error) {
	client, err := promapi.NewClient(promapi.Config{Address: address})
	if err != nil {
		return nil, errors.New("prometheus.url is not a URL")
	}
	result, _, _, err := promv1.NewAPI(client).Query(ctx, query, time.Time{})
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL, which may hold a credential
	}
	switch v := result.(type) {
	case nil:
	case *model.Scalar:
		values = append(values, float64(v.Value))
	case model.Vector:
		for _, sample := range v {
			values = append(values, float64(sample.Value))
		}
	default:
		err = errors.New("the query must give a number for each series, not a range")
	}
	return values, err
}
