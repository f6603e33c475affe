package mirror_test

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/mirror"
)

func TestWireFormat(t *testing.T) {
	scenario(t, mirror.Options{Token: "secret", Revision: "r7"}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
		c.SetGlobalVersion(2)
		c.SetPolicy("ns", time.Minute, 3)
		value := []byte("[NaN,\n1]")
		c.Read(mirror.Read{Namespace: "ns", ID: "é\"\n", At: time.UnixMicro(1781460000_000123), Took: 11_999_001, Result: api.ResultMiss, Value: value, Traceparent: "00-t"})
		clear(value)
		c.Read(hit("b", ""))
		c.Invalidate("ns", "a", api.ResultInvalidateError)
		got := d.received()[0]
		if want := []string{
			`{"op":"invalidate","namespace":"ns","id":"a","at":946684800.000000,"result":"invalidate_error"}`,
			`{"op":"read","namespace":"ns","id":"é\"\n","at":1781460000.000123,"took":0.012000,"result":"miss","traceparent":"00-t","value":[NaN,` + "\t1]}",
			`{"op":"read","namespace":"ns","id":"b","at":946684800.000000,"result":"hit"}`,
		}; !slices.Equal(got.lines, want) {
			t.Errorf("got lines %q", got.lines)
		}
		want := api.Sender{
			Op: api.OpSender, Sender: got.Sender.Sender, Seq: 2, SentAt: 946684800, Through: 946684800,
			Revision: "r7", SampleRate: 1, GlobalVersion: 2, Policies: map[string]api.Policy{"ns": {TTL: 60, Version: 3}},
		}
		if !reflect.DeepEqual(got.Sender, want) || got.header.Get("Authorization") != "Bearer secret" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestReadsLeavePromptlyAndAnIdleSenderReports(t *testing.T) {
	scenario(t, mirror.Options{}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
		c.Read(hit("a", "1"))
		time.Sleep(250 * time.Millisecond)
		if got := d.received(); len(got) != 1 || len(got[0].lines) != 1 {
			t.Errorf("after 250 ms: %+v", got)
		}
		time.Sleep(3 * time.Second)
		if got := d.received(); len(got) != 3 || got[2].Seq != 5 {
			t.Errorf("after 3 idle seconds: %+v", got)
		}
	})
}

func TestARetryChangesOnlySentAt(t *testing.T) {
	for status, longestGap := range map[int]time.Duration{down: 2, hanging: 7, 429: 2, 500: 2, 503: 2} {
		scenario(t, mirror.Options{}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
			d.answer(status, "")
			c.Invalidate("ns", "first", api.ResultInvalidate)
			time.Sleep(time.Millisecond)
			c.Invalidate("ns", "second", api.ResultInvalidate)
			time.Sleep(time.Minute)
			attempts := d.received()
			for i, retry := range attempts[1:] {
				gap := retry.at.Sub(attempts[i].at)
				if retry.Seq != 2 || retry.Through != attempts[0].Through || !slices.Equal(retry.lines, attempts[0].lines) || retry.SentAt != seconds(retry.at) {
					t.Fatalf("status %d: %+v retries %+v", status, retry, attempts[0])
				}
				if gap > longestGap*time.Second || status == 429 && gap != 2*time.Second {
					t.Fatalf("status %d: %v between attempts", status, gap)
				}
			}
			d.answer(http.StatusAccepted, "")
			if err := c.Flush(t.Context()); err != nil || c.Stats().Sent != 2 || c.Stats().Retries < 8 {
				t.Errorf("status %d: error %v, %+v", status, err, c.Stats())
			}
		})
	}
}

func TestAnOutageDropsReadsFirstAndReportsLostInvalidations(t *testing.T) {
	const n = 3000
	id := strings.Repeat("x", 1400)
	for _, status := range []int{down, hanging, 429} {
		scenario(t, mirror.Options{}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
			d.answer(status, "")
			time.Sleep(time.Second)
			synctest.Wait()
			began := time.Now()
			for range n {
				c.Read(hit(id, "1"))
			}
			for range n / 2 {
				c.Invalidate("ns", id, api.ResultInvalidate)
			}
			if s := c.Stats(); s.DroppedReads != n || s.DroppedInvalidations != 0 {
				t.Errorf("status %d, reads giving way: %+v", status, s)
			}
			for range n / 2 {
				c.Invalidate("ns", id, api.ResultInvalidate)
			}
			full := c.Stats()
			if full.QueuedBytes > 4<<20 || full.DroppedInvalidations == 0 || time.Since(began) != 0 {
				t.Errorf("status %d, full: %+v after %v", status, full, time.Since(began))
			}
			d.answer(http.StatusAccepted, "")
			_ = c.Flush(t.Context())
			if last := d.taken()[1]; last.Lost != full.DroppedInvalidations || int(last.Lost)+len(last.lines) != n {
				t.Errorf("status %d: %d lost and %d sent, of %d", status, last.Lost, len(last.lines), n)
			}
		})
	}
}

func TestARefusedBatchIsLostAndLoggedOnce(t *testing.T) {
	for _, status := range []int{302, 400, 401, 413} {
		scenario(t, mirror.Options{}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
			d.answer(status, "")
			c.Read(hit("private", `"private"`))
			c.Invalidate("ns", "private", api.ResultInvalidate)
			synctest.Wait()
			if c.Flush(t.Context()) == nil {
				t.Errorf("status %d: Flush succeeded", status)
			}
			d.answer(http.StatusAccepted, "")
			_ = c.Flush(t.Context())
			if got := d.taken()[0]; got.Lost != 1 || len(got.lines) != 0 || c.Stats() != (mirror.Stats{DroppedReads: 1, DroppedInvalidations: 1}) {
				t.Errorf("status %d: then %+v, with %+v", status, got, c.Stats())
			}
			if log := d.log.String(); strings.Count(log, "\n") != 1 || strings.Contains(log, "private") {
				t.Errorf("status %d: logged %q", status, log)
			}
		})
	}
}

func TestThroughHoldsUnderConcurrentInvalidations(t *testing.T) {
	var ticks int64
	var mu sync.Mutex
	now := func() time.Time {
		mu.Lock()
		defer mu.Unlock()
		ticks++
		return time.Unix(ticks, 0)
	}
	scenario(t, mirror.Options{Now: now}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				for range 50 {
					c.Invalidate("ns", "a", "")
					_ = c.Flush(t.Context())
				}
			})
		}
		writers.Wait()
		promised, seen := 0.0, 0
		for i, batch := range d.received() {
			for _, line := range batch.lines {
				var at float64
				_, _ = fmt.Sscanf(line, `{"op":"invalidate","namespace":"ns","id":"a","at":%f}`, &at)
				if seen++; at <= promised || batch.Seq != int64(i+2) {
					t.Fatalf("batch %d holds %s, after a promise through %v", batch.Seq, line, promised)
				}
			}
			promised = batch.Through
		}
		if seen != 400 {
			t.Errorf("%d invalidations arrived", seen)
		}
	})
}

func TestSamplingIsByEntity(t *testing.T) {
	scenario(t, mirror.Options{SampleRate: 1e-9}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
		for _, id := range []string{"uid_123", "loadtest-run-1"} {
			c.Read(hit(id, "1"))
			c.Invalidate("ns", id, api.ResultInvalidate)
		}
		if got := d.received()[0].lines; len(got) != 2 || strings.Count(fmt.Sprint(got), "loadtest-") != 2 {
			t.Errorf("got %q", got)
		}
	})
}

func TestBadEventsAreCounted(t *testing.T) {
	scenario(t, mirror.Options{}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
		d.answer(http.StatusAccepted, `{"accepted":1,"rejected":1,"errors":[{"line":2,"message":"unknown namespace"}]}`)
		for _, read := range []mirror.Read{hit("\xff", "1"), hit("a", strings.Repeat("1", api.MaxLineBytes)), hit("a", "1"), hit("b", "1")} {
			c.Read(read)
		}
		_ = c.Flush(t.Context())
		if c.Stats() != (mirror.Stats{Sent: 1, Rejected: 1, Invalid: 2}) || !strings.Contains(d.log.String(), "unknown namespace") {
			t.Errorf("%+v, and logged %q", c.Stats(), d.log.String())
		}
	})
}

func TestCloseSaysGoodbye(t *testing.T) {
	scenario(t, mirror.Options{}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
		c.Read(hit("a", "1"))
		err := c.Close(t.Context())
		c.Read(hit("a", "1"))
		time.Sleep(time.Minute)
		if got := d.received(); err != nil || len(got) != 1 || !got[0].Closing || len(got[0].lines) != 1 {
			t.Errorf("error %v, requests %+v", err, got)
		}
		if !errors.Is(c.Flush(t.Context()), mirror.ErrClosed) || c.Stats().DroppedReads != 1 {
			t.Errorf("after Close: %+v", c.Stats())
		}
	})
}

func TestCloseGivesUpOnAHangingDaemon(t *testing.T) {
	scenario(t, mirror.Options{}, func(t *testing.T, c *mirror.Client, d *mockDaemon) {
		d.answer(hanging, "")
		c.Invalidate("ns", "a", api.ResultInvalidate)
		synctest.Wait()
		c.Read(hit("a", "1"))
		began := time.Now()
		err := closeWithin(c, time.Second)
		if s := c.Stats(); err == nil || time.Since(began) != time.Second || s.DroppedReads != 1 || s.DroppedInvalidations != 1 {
			t.Errorf("error %v after %v, with %+v", err, time.Since(began), s)
		}
	})
}

func TestReadDoesNotAllocate(t *testing.T) {
	scenario(t, mirror.Options{SampleRate: 0.999}, func(t *testing.T, c *mirror.Client, _ *mockDaemon) {
		read := hit("uid_123", `"en"`)
		if allocs := testing.AllocsPerRun(1000, func() { c.Read(read) }); allocs != 0 || c.Stats().QueuedBytes == 0 {
			t.Errorf("%v allocations a read, with %+v", allocs, c.Stats())
		}
	})
}

func TestBadOptions(t *testing.T) {
	t.Setenv("SHADOWD_URL", "")
	for want, opts := range map[string]mirror.Options{
		"SHADOWD_URL":       {},
		"http://HOST:PORT":  {URL: "localhost:80"},
		"SampleRate is 5":   {URL: "http://127.0.0.1", SampleRate: 5},
		"control character": {URL: "http://127.0.0.1", Token: "a\nb"},
	} {
		if _, err := mirror.New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
