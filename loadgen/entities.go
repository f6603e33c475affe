package loadgen

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
)

const (
	// A commit of this many entities, or this much padding, is within Firestore's limits and its first rate.
	entitiesPerCommit = 500
	bytesPerCommit    = 1 << 20
	// usualValueBytes is about the size of a value without padding.
	usualValueBytes = 32
)

// paddingOf says how much each value must grow: to its size in a trace, or past what the cache takes.
func paddingOf(schedule *workload.Schedule, episodes []episode) func(entity, namespace int) int {
	return func(entity, namespace int) int {
		if entity < schedule.Entities {
			return max(0, schedule.ValueBytes(entity, namespace)-usualValueBytes)
		}
		if e := episodes[entity-schedule.Entities]; e.fault == workload.OversizedEntry && e.Namespace == namespace {
			return fscache.MaxEnvelopeBytes
		}
		return 0
	}
}

// seed writes every test entity. It stops early if ctx ends, and returns how many it may have written.
func (a *app) seed(ctx context.Context, schedule *workload.Schedule) (seeded int, err error) {
	for seeded < len(a.ids) && err == nil && ctx.Err() == nil {
		docs, size := map[string]map[string]any{}, 0
		var entries []store.Entry
		for first := seeded; seeded < min(len(a.ids), first+entitiesPerCommit) && size < bytesPerCommit; seeded++ {
			own := a.documents.padded(a.ids[seeded], valueNumber(seeded, 0), func(namespace int) int {
				size += a.padding(seeded, namespace)
				return a.padding(seeded, namespace)
			})
			maps.Copy(docs, own)
			if a.Workload.Warm && a.Mode != CacheOff && a.cache != nil && seeded < schedule.Entities {
				entries = append(entries, a.entriesOf(seeded, own, schedule.Namespaces)...)
			}
		}
		err = uninterrupted(ctx, func(ctx context.Context) error {
			if _, err := a.writer.SetMany(ctx, docs); err != nil || len(entries) == 0 {
				return err
			}
			return a.cache.SetMany(ctx, entries)
		})
		if a.Source.Emulator == "" {
			wait.For(ctx, time.Second)
		}
	}
	if err != nil {
		return seeded, fmt.Errorf("write the test entities: %w", err)
	}
	return seeded, ctx.Err()
}

// uninterrupted lets a write finish when ctx ends, since one that is abandoned may still land.
func uninterrupted(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*callTimeout)
	defer cancel()
	return write(ctx)
}

func (a *app) entriesOf(entity int, docs map[string]map[string]any, namespaces []int) (entries []store.Entry) {
	for _, i := range namespaces {
		ns := a.Namespaces[i]
		if value, err := encodeProjection(ns, docs[ns.Path(a.ids[entity])]); err == nil {
			if text, ttl := newEntry(ns, value); len(text) <= fscache.MaxEnvelopeBytes {
				entries = append(entries, store.Entry{Key: a.key(a.GlobalVersion, entity, i), Value: text, TTL: ttl})
			}
		}
	}
	return entries
}

// cleanUp removes the first entities from the cache and the source, even once ctx has ended.
func (a *app) cleanUp(ctx context.Context, entities int) error {
	var cacheErr, sourceErr error
	for first := 0; first < entities && sourceErr == nil; first += entitiesPerCommit {
		var keys, paths []string
		for entity := first; entity < min(entities, first+entitiesPerCommit); entity++ {
			for i, ns := range a.Namespaces {
				paths = append(paths, ns.Path(a.ids[entity]))
				for version := a.GlobalVersion; version <= a.lastVersion(); version++ {
					keys = append(keys, a.key(version, entity, i))
				}
			}
		}
		slices.Sort(paths)
		sourceErr = uninterrupted(ctx, func(ctx context.Context) error {
			if a.cache != nil && cacheErr == nil {
				cacheErr = a.cache.Delete(ctx, keys...)
			}
			_, err := a.writer.DeleteMany(ctx, slices.Compact(paths))
			return err
		})
	}
	if err := errors.Join(cacheErr, sourceErr); err != nil {
		return fmt.Errorf("test entities whose ids begin with %s%s- may be left behind: %w", a.TestPrefix, a.Run, err)
	}
	return nil
}
