package mirror

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

// The daemon treats a read as late after 2 s, and a sender as vanished after 15 s of silence.
const (
	tick           = 200 * time.Millisecond
	idleTicks      = int(time.Second / tick)
	requestTimeout = 5 * time.Second
	firstBackoff   = 100 * time.Millisecond
	maxBackoff     = 2 * time.Second
	maxReplyBytes  = 1 << 20
)

// run sends one batch at a time, until the one that says goodbye.
func (c *Client) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	spare := newBatch()
	for {
		b, sender := c.cut(spare)
		rejected, err := c.deliver(ctx, b, sender)
		c.settle(b, rejected, err)
		if sender.Closing {
			return
		}
		spare = newBatch()
		spare.reads, spare.invalidations = b.reads.emptied(), b.invalidations.emptied()
		c.awaitWork(ticker.C)
	}
}

func (c *Client) awaitWork(ticks <-chan time.Time) {
	for range idleTicks {
		select {
		case <-c.wake:
			return
		case <-ticks:
			if c.Stats().QueuedBytes > 0 {
				return
			}
		}
	}
}

// cut takes the whole queue, so no invalidation before Through stays behind.
func (c *Client) cut(empty *batch) (*batch, api.Sender) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.queue
	c.queue = empty
	c.seq++
	return b, api.Sender{
		Op:            api.OpSender,
		Sender:        c.name,
		Seq:           c.seq,
		Through:       c.unixSeconds(),
		Lost:          b.lost,
		Revision:      c.opts.Revision,
		SampleRate:    c.opts.SampleRate,
		GlobalVersion: c.globalVersion,
		Policies:      maps.Clone(c.policies),
		Closing:       c.closed,
	}
}

func (c *Client) unixSeconds() float64 { return float64(c.opts.Now().UnixMicro()) / 1e6 }

func (c *Client) settle(b *batch, rejected int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.stats.Sent += b.reads.count + b.invalidations.count - rejected
		c.stats.Rejected += rejected
	} else {
		c.stats.DroppedReads += b.reads.count
		c.stats.DroppedInvalidations += b.invalidations.count
		c.queue.lost += b.lost + b.invalidations.count
	}
	b.err = err
	close(b.settled)
}

// deliver retries until the daemon takes b or refuses it for good, or ctx ends.
func (c *Client) deliver(ctx context.Context, b *batch, sender api.Sender) (rejected int64, _ error) {
	for backoff := firstBackoff; ctx.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		reply, err := c.post(ctx, b, sender)
		switch {
		case err != nil:
			c.warnOnce("shadowd is unreachable; retrying", "error", err)
		case reply.status/100 == 2:
			if len(reply.Errors) > 0 {
				c.warnOnce("shadowd rejected an event", "reason", reply.Errors[0].Message)
			}
			return int64(reply.Rejected), nil
		case !reply.temporary():
			refusal := fmt.Errorf("shadowd refused a batch with status %d; check the URL and the token", reply.status)
			c.warnOnce(refusal.Error())
			return 0, refusal
		}
		c.mu.Lock()
		c.stats.Retries++
		c.mu.Unlock()
		select {
		case <-time.After(max(backoff-rand.N(backoff/2), min(reply.retryAfter, maxBackoff))):
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

type reply struct {
	api.IngestReply
	status     int
	retryAfter time.Duration
}

func (r reply) temporary() bool {
	return r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

func (c *Client) post(ctx context.Context, b *batch, sender api.Sender) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sender.SentAt = c.unixSeconds()
	line, err := json.Marshal(sender)
	if err != nil {
		return reply{}, err
	}
	// A copy, since the transport may still read the body after an early answer.
	body := slices.Concat(line, []byte("\n"), b.invalidations.text, b.reads.text)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.eventsURL, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Content-Type", "application/x-ndjson")
	if c.opts.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.opts.Token)
	}
	resp, err := c.opts.HTTPClient.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	// The status decides. The header and the body only add detail, so they may be unreadable.
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32)
	answer := reply{status: resp.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
	detail, _ := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	_ = json.Unmarshal(detail, &answer.IngestReply)
	return answer, nil
}

func (c *Client) warnOnce(message string, args ...any) {
	if !c.warned[message] {
		c.warned[message] = true
		c.opts.Logger.Warn(message, args...)
	}
}
