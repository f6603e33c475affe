// Package d1 is the store on Cloudflare D1, through the Worker in deploy/d1.
// Cloudflare's own REST API allows too few calls for a cache.
package d1

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/internal/origin"
	"github.com/shadowd/shadowd/shadow/store/internal/sqlstore"
)

var (
	transports      = map[string]string{"d1": "https", "d1+http": "http"}
	errForeignReply = errors.New("d1: the reply is not from shadowd's Worker")
)

// Open returns the store at d1://[:TOKEN@]HOST[/PATH], where the Worker answers, without
// touching the network. The token defaults to SHADOWD_D1_TOKEN, and d1+http:// is plain HTTP.
// It has Delete, GetMany, SetMany and Scan. Unless it is read-only, it creates the tables on first use.
func Open(rawURL string, opts store.Options) (store.Store, error) {
	u, opts, err := store.ParseURL(rawURL, opts)
	if err != nil {
		return nil, err
	}
	if _, err := store.Parameters(u); err != nil {
		return nil, err
	}
	password, _ := u.User.Password()
	token := cmp.Or(password, u.User.Username(), os.Getenv("SHADOWD_D1_TOKEN"))
	if transports[u.Scheme] == "" || u.Host == "" || token == "" {
		return nil, errors.New("want d1://:TOKEN@HOST, or d1://HOST with the Worker's token in SHADOWD_D1_TOKEN")
	}
	w := &worker{endpoint: (&url.URL{Scheme: transports[u.Scheme], Host: u.Host, Path: u.Path}).String(), prefix: opts.Prefix}
	w.hasSchema.Store(opts.ReadOnly)
	w.Explain = explain
	w.Authorize = func(request *http.Request, _ []byte) error {
		request.Header.Set("Authorization", "Bearer "+token)
		return nil
	}
	if w.Client, err = origin.NewClient(w.endpoint, origin.CallTimeout); err != nil {
		return nil, err
	}
	return sqlstore.New(w, opts), nil
}

type worker struct {
	origin.API
	endpoint, prefix string
	hasSchema        atomic.Bool
}

type wireStatement struct {
	SQL    string `json:"sql"`
	Params []any  `json:"params,omitempty"`
}

func (w *worker) Exec(ctx context.Context, statements ...sqlstore.Statement) error {
	_, err := w.run(ctx, statements)
	return err
}

func (w *worker) Query(ctx context.Context, query sqlstore.Statement, columns int) ([][]any, error) {
	rows, err := w.run(ctx, []sqlstore.Statement{query})
	for _, row := range rows {
		if len(row) != columns {
			return nil, errForeignReply
		}
		for i, cell := range row {
			row[i] = fromWire(cell)
		}
	}
	return rows, err
}

// run returns the rows of the last statement. Until one batch succeeds, each begins with the schema.
func (w *worker) run(ctx context.Context, statements []sqlstore.Statement) ([][]any, error) {
	if !w.hasSchema.Load() {
		statements = append(sqlstore.Schema(w.prefix, ""), statements...)
	}
	batch := make([]wireStatement, len(statements))
	for i, statement := range statements {
		batch[i].SQL = statement.SQL
		for _, param := range statement.Params {
			batch[i].Params = append(batch[i].Params, toWire(param))
		}
	}
	var reply struct{ Rows [][]any }
	if err := w.Call(ctx, w.endpoint, map[string]any{"statements": batch}, &reply); err != nil {
		return nil, fmt.Errorf("d1: %w", err)
	}
	if reply.Rows == nil {
		return nil, errForeignReply
	}
	w.hasSchema.Store(true)
	return reply.Rows, nil
}

func toWire(param any) any {
	if content, isBytes := param.([]byte); isBytes {
		return map[string][]byte{"base64": content}
	}
	return param
}

// fromWire turns whatever is no string, integer or blob into nil.
func fromWire(cell any) any {
	switch cell := cell.(type) {
	case string:
		return cell
	case float64:
		if float64(int64(cell)) == cell {
			return int64(cell)
		}
	case map[string]any:
		encoded, _ := cell["base64"].(string)
		if content, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return content
		}
	}
	return nil
}

func explain(body []byte) (code string, transient bool) {
	var refusal struct{ Error string }
	_ = json.Unmarshal(body, &refusal) // a body of another shape has no code
	return refusal.Error, false
}
