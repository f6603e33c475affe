package shadow_test

import (
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

const goodRead = `{"op":"read","namespace":"lang","id":"u","at":1781460000.123,"took":0.012,"result":"hit","value":"en"}`

var badLines = []struct{ from, to, want string }{
	{`1781460000.123`, `1781460000123`, "at looks like milliseconds; give Unix seconds"},
	{`1781460000.123`, `1781460000123456`, "at is centuries ahead"},
	{`1781460000.123`, `5123.4`, "at is before 2001"},
	{`1781460000.123`, `NaN`, "at must be a number of Unix seconds"},
	{`1781460000.123`, `"2026-06-14T18:00:00"`, "RFC 3339 text with an offset"},
	{`"at"`, `"time"`, "at is missing"},
	{`0.012`, `-1`, "took must be a number of seconds"},
	{`0.012`, `12000`, "took must be a number of seconds"},
	{`"u"`, `"SECRET/u"`, "id holds a slash"},
	{`"u"`, `"__SECRET__"`, "id has the form __x__"},
	{`"u"`, `"\ud800SECRET"`, "id is not valid UTF-8"},
	{`"u"`, `123`, "id must be a string"},
	{`"lang"`, `"SECRET"`, "namespace is not one of those configured (lang, byok)"},
	{`"hit"`, `"SECRET"`, "result must be one of"},
	{`"read"`, `"SECRET"`, "op must be read, invalidate or sender"},
	{`"en"`, `SECRET`, "invalid JSON at byte 98"},
	{`"en"}`, `"en"`, "JSON ends too soon"},
	{`"en"`, strings.Repeat("[", 100), "nested more than 64 levels"},
	{goodRead, `[` + goodRead + `]`, "send one object a line"},
	{goodRead, `{"op":"sender","sender":"pod","seq":0,"sent_at":1781460000}`, "seq counts batches from 1"},
	{goodRead, `{"op":"sender","sender":"pod","seq":"SECRET"}`, "seq of the sender line has the wrong type"},
	{goodRead, `{"op":"sender","sender":"pod","seq":1,"sent_at":1781460000000}`, "sent_at looks like milliseconds"},
}

func TestABadLineGetsItsNumberAndReason(t *testing.T) {
	for _, c := range badLines {
		batch := parser.Parse([]byte(goodRead+"\n\n"+strings.Replace(goodRead, c.from, c.to, 1)+"\n"+goodRead), time.Now())
		if len(batch.Events) != 2 || batch.Rejected != 1 || batch.Errors[0].Line != 3 ||
			!strings.Contains(batch.Errors[0].Message, c.want) || strings.Contains(batch.Errors[0].Message, "SECRET") {
			t.Errorf("%.40s: got %d events and %v", c.to, len(batch.Events), batch.Errors)
		}
	}
}

func TestEventsAsSendersWriteThem(t *testing.T) {
	batch := parser.Parse([]byte("\ufeff"+`{"op": "sender", "sender": "pod", "seq": 41, "sent_at": "2026-06-14T18:00:04Z", "new": 1}`+"\r\n"+
		`{"value": null, "extra": {"a": [NaN]}, "result": "miss", "at": "2026-06-14T20:00:00.123+02:00", "id": "\u00fc", "namespace": "byok", "op": "read"}`+"\r\n"+
		`{"op": "invalidate", "namespace": "lang", "id": "u", "at": 1781460003.5, "took": null}`+"\r\n"), time.Now())
	if batch.Rejected > 0 || batch.Sender.Through != 1781460004 {
		t.Fatalf("got %+v", batch)
	}
	if e := batch.Events[0]; e.ID != "ü" || e.At != 1781460000123000 || string(e.Text) != "null" || e.Namespace != 1 {
		t.Errorf("got %+v", e)
	}
	if e := batch.Events[1]; !e.Invalidation || e.Result != api.ResultInvalidate {
		t.Errorf("got %+v", e)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(senderLine("pod", 2, 11) + "\n" + hit(11, "en") + "\n" + off(11, 0.1, 1.5) + "\n" + invalidation("u", 11, ""))
	for _, c := range badLines {
		f.Add(strings.Replace(goodRead, c.from, c.to, 1))
	}
	f.Fuzz(func(t *testing.T, body string) {
		w := changed(t)
		w.runUntil(11, 11)
		batch := parser.Parse([]byte(body), w.clock())
		if err := w.engine.Ingest(batch); err != nil {
			t.Fatal(err)
		}
		w.finish()
		for _, mode := range []api.Mode{api.ModeShadow, api.ModeLive} {
			if counts := w.evidence("lang", mode).Counts; counts.Judged()+counts[shadow.Verdicts(api.Skipped)] != counts.Hits() {
				t.Errorf("not every hit got one verdict: %s", line(counts))
			}
		}
	})
}
