// Package streams carries batches between replicas on Redis Streams: one stream a
// partition, each entry sealed, and nothing removed until its results are in the evidence.
package streams

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/secret"
)

const (
	// maxBytes bounds all the streams together. Each has an equal share.
	maxBytes = 512 << 20
	// An entry begins with its format, whether the batch lost an invalidation, and its arrival time.
	entryFormat = 1
	headerBytes = 10
)

// Streams is safe for concurrent use.
type Streams struct {
	client     redis.UniversalClient
	key        *secret.Key
	partitions int
}

// New returns the streams of some number of partitions.
func New(client redis.UniversalClient, key *secret.Key, partitions int) *Streams {
	return &Streams{client, key, partitions}
}

// Partition is where an entity's events go.
func Partition(id string, partitions int) int {
	return int(crc32.ChecksumIEEE([]byte(id)) % uint32(partitions))
}

// name gives the keys of a partition one hash slot, so that a script may use them on a cluster.
func name(partition int, part string) string {
	return fmt.Sprintf("shadowd:{partition-%d}:%s", partition, part)
}

func keys(partition int) []string {
	return []string{name(partition, "events"), name(partition, "bytes")}
}

// appendOnce adds an entry unless its sender's recent batches include it. It counts 100 bytes for Redis's own overhead.
const appendOnce = `
if redis.call('LPOS', KEYS[3], ARGV[1]) then return 0 end
redis.call('XADD', KEYS[1], '*', 'sealed', ARGV[2])
redis.call('INCRBY', KEYS[2], #ARGV[2] + 100)
redis.call('LPUSH', KEYS[3], ARGV[1])
redis.call('LTRIM', KEYS[3], 0, 255)
redis.call('EXPIRE', KEYS[3], 3600)
return 1`

// Append splits a batch by entity. Every partition gets the sender line, since each
// must see the sender's gaps. After an error, a retry adds only the parts that are missing.
func (s *Streams) Append(ctx context.Context, batch *shadow.Batch) error {
	if err := s.checkRoom(ctx); err != nil {
		return err
	}
	sender, attempt := "", rand.Text()
	if batch.Sender != nil {
		sender = batch.Sender.Sender
		attempt = fmt.Sprint(batch.Sender.Seq, "/", batch.Fingerprint())
	}
	parts, hasEvents := s.split(batch)
	var added []*redis.Cmd
	_, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for partition, part := range parts {
			if len(part) == headerBytes && !batch.LostInvalidation {
				continue
			}
			identity := attempt
			if len(batch.Events) == 0 {
				identity = rand.Text() // the partition's owner tells a repeated heartbeat from a restart
			}
			cmd := pipe.Eval(ctx, appendOnce, append(keys(partition), name(partition, "seen:"+s.key.Digest(sender).String())), identity, s.key.Seal(part))
			if hasEvents[partition] {
				added = append(added, cmd)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("queue the batch: %w", err)
	}
	for _, cmd := range added {
		if cmd.Val() == int64(1) || batch.Sender == nil {
			return nil
		}
	}
	if len(added) > 0 {
		return shadow.ErrRepeat
	}
	return nil
}

func (s *Streams) split(batch *shadow.Batch) (parts [][]byte, hasEvents []bool) {
	header := binary.BigEndian.AppendUint64([]byte{entryFormat, 0}, uint64(batch.Arrived.UnixMicro()))
	if batch.LostInvalidation {
		header[1] = 1
	}
	parts, hasEvents = make([][]byte, s.partitions), make([]bool, s.partitions)
	for partition := range parts {
		parts[partition] = append(append([]byte{}, header...), batch.SenderLine...)
	}
	for i := range batch.Events {
		partition := Partition(batch.Events[i].ID, s.partitions)
		parts[partition], hasEvents[partition] = append(append(parts[partition], '\n'), batch.Events[i].Line...), true
	}
	return parts, hasEvents
}

func (s *Streams) checkRoom(ctx context.Context) error {
	sizes, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for partition := range s.partitions {
			pipe.IncrBy(ctx, name(partition, "bytes"), 0)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("queue the batch: %w", err)
	}
	for _, size := range sizes {
		if size.(*redis.IntCmd).Val() > int64(maxBytes/s.partitions) {
			return shadow.ErrFull
		}
	}
	return nil
}

const oldestID = `
local first = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
return first and first[1] or ''`

// Oldest is when the oldest entry that isn't in the evidence yet was queued, among partitions from to to-1. It is zero if there is none.
func (s *Streams) Oldest(ctx context.Context, from, to int) (oldest time.Time, err error) {
	ids, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for partition := from; partition < to; partition++ {
			pipe.Eval(ctx, oldestID, keys(partition))
		}
		return nil
	})
	for _, id := range ids {
		text, _ := id.(*redis.Cmd).Text()
		millis, _, _ := strings.Cut(text, "-")
		if n, _ := strconv.ParseInt(millis, 10, 64); n > 0 && (oldest.IsZero() || n < oldest.UnixMilli()) {
			oldest = time.UnixMilli(n)
		}
	}
	return oldest, err
}

// Entry is one partition's part of a batch.
type Entry struct {
	ID               string
	Body             []byte
	Arrived          time.Time
	LostInvalidation bool
	// Err says why the entry can't be read.
	Err error
}

func (s *Streams) open(message redis.XMessage) Entry {
	sealed, _ := message.Values["sealed"].(string)
	plain, err := s.key.Open([]byte(sealed))
	if err == nil && (len(plain) < headerBytes || plain[0] != entryFormat) {
		err = errors.New("it has a format that this version doesn't know")
	}
	if err != nil {
		return Entry{ID: message.ID, Err: err}
	}
	return Entry{message.ID, plain[headerBytes:], time.UnixMicro(int64(binary.BigEndian.Uint64(plain[2:]))), plain[1] == 1, nil}
}
