// Package sqlstore is the SQL that SQLite and D1 share.
package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/internal/record"
)

const (
	// D1 takes 100 parameters a statement, and on its free plan 50 statements a request.
	keysPerStatement = 99
	rowsPerInsert    = 33
	rowsPerRequest   = 15 * rowsPerInsert
	writesPerSweep   = 200
	scanPage         = 1000
)

// Statement is SQL with its parameters: strings, int64s and byte slices.
type Statement struct {
	SQL    string
	Params []any
}

// Database runs statements.
type Database interface {
	// Query returns rows of strings, int64s and byte slices, each with exactly so many columns.
	Query(ctx context.Context, query Statement, columns int) ([][]any, error)
	// Exec runs all of the statements or none.
	Exec(ctx context.Context, statements ...Statement) error
	Close() error
}

// Schema creates the tables, if they are absent. The suffix follows each table's columns.
func Schema(prefix, tableSuffix string) (statements []Statement) {
	for _, sql := range []string{
		"CREATE TABLE IF NOT EXISTS {p}_cache (key TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL, expires_at INTEGER NOT NULL){s}",
		"CREATE INDEX IF NOT EXISTS {p}_cache_expires ON {p}_cache (expires_at)",
		"CREATE TABLE IF NOT EXISTS {p}_blobs (key TEXT PRIMARY KEY NOT NULL, bytes BLOB NOT NULL, content_type TEXT NOT NULL, expires_at INTEGER NOT NULL){s}",
		"CREATE INDEX IF NOT EXISTS {p}_blobs_expires ON {p}_blobs (expires_at)",
	} {
		statements = append(statements, Statement{SQL: strings.NewReplacer("{p}", prefix, "{s}", tableSuffix).Replace(sql)})
	}
	return statements
}

// Store has Delete, GetMany, SetMany and Scan.
type Store struct {
	*record.Store
	tables *tables
}

// New returns the store on db, whose schema must exist by the time db runs a statement.
func New(db Database, opts store.Options) *Store {
	t := &tables{Database: db, opts: opts, values: opts.Prefix + "_cache", blobs: opts.Prefix + "_blobs"}
	return &Store{record.New(t, opts), t}
}

// Scan implements store.Scanner.
func (s *Store) Scan(ctx context.Context, prefix string, visit func(keys []string) error) error {
	const sql = "SELECT key, expires_at FROM %s WHERE key %s ? ORDER BY key LIMIT %d"
	for from, comparison := prefix, ">="; ; comparison = ">" {
		rows, err := s.tables.Query(ctx, Statement{fmt.Sprintf(sql, s.tables.values, comparison, scanPage), []any{from}}, 2)
		now := s.tables.opts.Now().UnixMilli()
		var keys []string
		for _, row := range rows {
			from, _ = row[0].(string)
			if r, ok := recordOf(row); ok && r.LiveAt(now) && strings.HasPrefix(from, prefix) {
				keys = append(keys, from)
			}
		}
		if err == nil && len(keys) > 0 {
			err = visit(keys)
		}
		if err != nil || len(rows) < scanPage || from == "" || !strings.HasPrefix(from, prefix) {
			return err
		}
	}
}

type tables struct {
	Database
	opts          store.Options
	values, blobs string
	writes        atomic.Int64
}

// recordOf reads a row that begins with key and expires_at.
func recordOf(row []any) (r record.Record, wellFormed bool) {
	key, hasKey := row[0].(string)
	expiresAt, hasExpiry := row[1].(int64)
	return record.Record{Key: key, ExpiresAt: expiresAt}, hasKey && hasExpiry
}

func whereKeyIn(sql string, keys []string) Statement {
	params := make([]any, len(keys))
	for i, key := range keys {
		params[i] = key
	}
	return Statement{sql + " WHERE key IN (?" + strings.Repeat(", ?", len(keys)-1) + ")", params}
}

// selectLive reads the rows of keys, with fill taking the given columns into each record.
func (t *tables) selectLive(ctx context.Context, table string, columns, keys []string, now int64, fill func(*record.Record, []any) bool) ([]record.Record, error) {
	rows, err := t.Query(ctx, whereKeyIn("SELECT key, expires_at, "+strings.Join(columns, ", ")+" FROM "+table, keys), 2+len(columns))
	var live []record.Record
	var expired []string
	for _, row := range rows {
		if r, ok := recordOf(row); ok && !r.LiveAt(now) {
			expired = append(expired, r.Key)
		} else if ok && fill(&r, row[2:]) {
			live = append(live, r)
		}
	}
	if len(expired) > 0 && !t.opts.ReadOnly {
		// The condition spares a row written since the read. A sweep makes up for a failure.
		remove := whereKeyIn("DELETE FROM "+table, expired)
		_ = t.Exec(ctx, Statement{remove.SQL + " AND expires_at <= ?", append(remove.Params, now)})
	}
	return live, err
}

func (t *tables) ReadValues(ctx context.Context, keys []string, now int64) ([]record.Record, error) {
	return record.ReadPages(ctx, keys, keysPerStatement, func(ctx context.Context, keys []string) ([]record.Record, error) {
		return t.selectLive(ctx, t.values, []string{"value"}, keys, now, func(r *record.Record, columns []any) bool {
			text, isText := columns[0].(string)
			r.Bytes = []byte(text)
			return isText
		})
	})
}

func (t *tables) ReadBlob(ctx context.Context, key string, now int64) (*record.Record, error) {
	blobs, err := t.selectLive(ctx, t.blobs, []string{"bytes", "content_type"}, []string{key}, now, func(r *record.Record, columns []any) (isBytes bool) {
		r.Bytes, isBytes = columns[0].([]byte)
		r.ContentType, _ = columns[1].(string)
		return isBytes && r.ContentType != ""
	})
	if len(blobs) == 0 {
		return nil, err
	}
	return &blobs[0], err
}

func (t *tables) WriteValues(ctx context.Context, values []record.Record) error {
	return record.WritePages(ctx, values, rowsPerRequest, func(ctx context.Context, values []record.Record) error {
		var inserts []Statement
		for rows := range slices.Chunk(values, rowsPerInsert) {
			insert := Statement{SQL: "INSERT INTO " + t.values + " (key, value, expires_at) VALUES (?, ?, ?)" + strings.Repeat(", (?, ?, ?)", len(rows)-1) +
				" ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at"}
			for _, row := range rows {
				insert.Params = append(insert.Params, row.Key, string(row.Bytes), row.ExpiresAt)
			}
			inserts = append(inserts, insert)
		}
		return t.write(ctx, len(values), inserts...)
	})
}

func (t *tables) WriteBlob(ctx context.Context, blob record.Record) error {
	if blob.Bytes == nil {
		blob.Bytes = []byte{} // nil would be NULL
	}
	return t.write(ctx, 1, Statement{
		"INSERT INTO " + t.blobs + " (key, bytes, content_type, expires_at) VALUES (?, ?, ?, ?)" +
			" ON CONFLICT (key) DO UPDATE SET bytes = excluded.bytes, content_type = excluded.content_type, expires_at = excluded.expires_at",
		[]any{blob.Key, blob.Bytes, blob.ContentType, blob.ExpiresAt},
	})
}

// write also sweeps out expired rows now and then, since neither database has a TTL of its own.
func (t *tables) write(ctx context.Context, rows int, statements ...Statement) error {
	if total := t.writes.Add(int64(rows)); total%writesPerSweep < int64(rows) {
		for _, table := range []string{t.values, t.blobs} {
			statements = append(statements, Statement{"DELETE FROM " + table + " WHERE expires_at <= ?", []any{t.opts.Now().UnixMilli()}})
		}
	}
	return t.Exec(ctx, statements...)
}

func (t *tables) DeleteValues(ctx context.Context, keys []string) error {
	return record.EachPage(ctx, slices.Collect(slices.Chunk(keys, keysPerStatement)), func(ctx context.Context, keys []string) error {
		return t.Exec(ctx, whereKeyIn("DELETE FROM "+t.values, keys))
	})
}
