package streams

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// Each partition's group has one consumer name, so a new owner inherits what the last one left unacknowledged.
	group, consumerName = "judges", "owner"
	entriesPerRead      = 64
	blockFor            = 250 * time.Millisecond
)

// Consumer reads one partition in order, beginning with all that was delivered before and never acknowledged.
type Consumer struct {
	*Streams
	stream string
	cursor string
	// behind is set while the group may have delivered entries that we haven't seen.
	behind bool
}

// Consume returns a Consumer for whoever holds the partition's lease.
func (s *Streams) Consume(partition int) *Consumer {
	return &Consumer{Streams: s, stream: name(partition, "events"), cursor: "0-0", behind: true}
}

// Next waits briefly for more entries.
func (c *Consumer) Next(ctx context.Context) ([]Entry, error) {
	messages, err := c.read(ctx)
	if err != nil {
		c.behind = true
		if redis.HasErrorPrefix(err, "NOGROUP") {
			err = c.client.XGroupCreateMkStream(ctx, c.stream, group, "0").Err()
		}
		return nil, err
	}
	entries := make([]Entry, len(messages))
	for i, message := range messages {
		entries[i], c.cursor = c.open(message), message.ID
	}
	return entries, nil
}

func (c *Consumer) read(ctx context.Context) ([]redis.XMessage, error) {
	if c.behind {
		messages, err := c.readGroup(ctx, c.cursor, -1)
		c.behind = len(messages) > 0
		return messages, err
	}
	messages, err := c.readGroup(ctx, ">", blockFor)
	if err != nil {
		return nil, err
	}
	// A lost reply, or a former owner that is still running, may have taken entries ahead of these.
	delivered, err := c.client.XPendingExt(ctx, &redis.XPendingExtArgs{Stream: c.stream, Group: group, Start: "(" + c.cursor, End: "+", Count: 1 + entriesPerRead}).Result()
	if c.behind = len(delivered) != len(messages); c.behind || (err != nil && !errors.Is(err, redis.Nil)) {
		return nil, err
	}
	return messages, nil
}

func (c *Consumer) readGroup(ctx context.Context, after string, block time.Duration) ([]redis.XMessage, error) {
	streams, err := c.client.XReadGroup(ctx, &redis.XReadGroupArgs{
		Group: group, Consumer: consumerName, Streams: []string{c.stream, after}, Count: entriesPerRead, Block: block,
	}).Result()
	if errors.Is(err, redis.Nil) || (err == nil && len(streams) == 0) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return streams[0].Messages, nil
}

var remove = redis.NewScript(`
for _, id in ipairs(ARGV) do
  local entry = redis.call('XRANGE', KEYS[1], id, id)[1]
  if entry then
    redis.call('XACK', KEYS[1], '` + group + `', id)
    redis.call('XDEL', KEYS[1], id)
    redis.call('DECRBY', KEYS[2], #entry[2][2] + 100)
  end
end
if redis.call('XLEN', KEYS[1]) == 0 then redis.call('SET', KEYS[2], 0) end
return 0`)

// Acknowledge removes entries whose results are in the evidence.
func (s *Streams) Acknowledge(ctx context.Context, partition int, ids []string) error {
	for chunk := range slices.Chunk(ids, 256) {
		if err := remove.Run(ctx, s.client, keys(partition), chunk).Err(); err != nil {
			return err
		}
	}
	return nil
}
