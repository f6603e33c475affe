// Package sqlite is the store in a SQLite file, without cgo.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/internal/sqlstore"
)

const (
	readSettings  = "mode=ro&_pragma=busy_timeout(2000)"
	writeSettings = "_pragma=busy_timeout(2000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_txlock=immediate"
	readers       = 4
)

// Open returns the store at sqlite:///absolute/path or sqlite://relative/path. It has Delete,
// GetMany, SetMany and Scan. Unless it is read-only, it creates the file and the tables.
func Open(rawURL string, opts store.Options) (store.Store, error) {
	u, opts, err := store.ParseURL(rawURL, opts)
	if err != nil {
		return nil, err
	}
	if _, err := store.Parameters(u); err != nil {
		return nil, err
	}
	if u.User != nil || u.Host+u.Path == "" {
		return nil, errors.New("want sqlite:///absolute/path or sqlite://relative/path")
	}
	path, err := filepath.Abs(u.Host + u.Path)
	if err != nil {
		return nil, err
	}
	db := &database{}
	if db.reader, err = connect(path, readSettings, readers); err != nil {
		return nil, err
	}
	// One connection makes writers queue here, rather than poll SQLite's lock. It is made on first use.
	if db.writer, err = connect(path, writeSettings, 1); err != nil {
		return nil, errors.Join(err, db.reader.Close())
	}
	if !opts.ReadOnly {
		if err := db.Exec(context.Background(), sqlstore.Schema(opts.Prefix, " STRICT")...); err != nil {
			return nil, errors.Join(fmt.Errorf("create the tables: %w", err), db.Close())
		}
	}
	return sqlstore.New(db, opts), nil
}

func connect(path, settings string, connections int) (*sql.DB, error) {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: settings}).String())
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}

type database struct{ reader, writer *sql.DB }

func (d *database) Close() error { return errors.Join(d.reader.Close(), d.writer.Close()) }

func (d *database) Query(ctx context.Context, query sqlstore.Statement, columns int) (all [][]any, err error) {
	rows, err := d.reader.QueryContext(ctx, query.SQL, query.Params...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	targets := make([]any, columns)
	for rows.Next() {
		row := make([]any, columns)
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

func (d *database) Exec(ctx context.Context, statements ...sqlstore.Statement) error {
	tx, err := d.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement.SQL, statement.Params...); err != nil {
			_ = tx.Rollback()
			return err
		}
	}
	return tx.Commit()
}
