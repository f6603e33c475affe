package fscache_test

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/fscache"
)

func python(t *testing.T, program string, input []byte) []string {
	const prelude = `
import base64, json, sys
from datetime import datetime, timezone
TAG = "__firestore_cache_type__"
def dumps(value):
    return json.dumps(value, default=lambda t: {TAG: "datetime", "iso": t.isoformat()})
def loads(text):
    return json.loads(text, object_hook=lambda o: datetime.fromisoformat(o["iso"]) if TAG in o else o)
`
	cmd := exec.Command(testenv.Program(t, "python3"), "-c", prelude+program)
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestKeysAgreeWithPython(t *testing.T) {
	ids := []string{"uid_123", "a:b", "a_b", "a", "ab", "???>>>", "ключ 🎉", strings.Repeat("語", 500)}
	input, _ := json.Marshal(ids)
	keys := python(t, `
for id in json.load(sys.stdin.buffer):
    print("fs:v2:user_language:v13:b64:" + base64.urlsafe_b64encode(id.encode()).decode().rstrip("="))`, input)
	for i, id := range ids {
		parts, err := fscache.ParseKey(keys[i])
		if fscache.Key(2, namespace, 13, id) != keys[i] || err != nil ||
			parts != (fscache.KeyParts{GlobalVersion: 2, Namespace: namespace, PolicyVersion: 13, ID: id}) {
			t.Errorf("%q: Python's key is %s, parsed as %v, %v", id, keys[i], parts, err)
		}
	}
	for _, key := range []string{"", "fs:v1:n:v1", "1:n:v1:b64:YQ", "fs:v01:n:v1:b64:YQ", "fs:v1:n:v1:b64:YQ==", "fs:v1:n:v1:b64:YR", "fs:v1:n:v1:hex:YQ", "fs:v1:n:v1:b64:_w"} {
		if _, err := fscache.ParseKey(key); err == nil {
			t.Errorf("%q was parsed", key)
		}
	}
}

type score float64

type profile struct {
	Text   string     `json:"text"`
	Since  time.Time  `json:"since"`
	Until  *time.Time `json:"until"`
	Scores []score    `json:"scores"`
	Big    int64      `json:"big"`
	Extra  any        `json:"extra"`
}

func TestEnvelopesAgreeWithPython(t *testing.T) {
	written := python(t, `
print(dumps({"v": 3, "kind": "value", "created_at": 1781460000.123, "fresh_until": 1781460120.0, "payload": {
    "text": "\u00e9\U0001f389 <&>/\"\\\n\b\f\x00\x7f\u2028 NaN 1e999",
    "since": datetime(2026, 6, 14, 22, 0, 0, 120000, timezone.utc), "until": None,
    "scores": [1.0, -0.0, 1e16, 1e-5, 0.0001, float("inf"), float("-inf")], "big": 2**53 + 1,
    "extra": {"at": datetime(2026, 6, 14, tzinfo=timezone.utc), "list": [1, 1.0, float("inf"), True, {}, []]}}}))`, nil)[0]
	value := profile{
		Text:   "é🎉 <&>/\"\\\n\b\f\x00\x7f\u2028 NaN 1e999",
		Since:  time.Date(2026, 6, 14, 22, 0, 0, 120e6, time.UTC),
		Scores: []score{1, score(math.Copysign(0, -1)), 1e16, 1e-5, 0.0001, score(math.Inf(1)), score(math.Inf(-1))},
		Big:    1<<53 + 1,
		Extra: map[string]any{
			"at":   time.Date(2026, 6, 14, 0, 0, 0, 0, time.UTC),
			"list": []any{int64(1), 1.0, math.Inf(1), true, map[string]any{}, []any{}},
		},
	}
	payload, err := fscache.Marshal(value)
	must(t, err)
	want := fscache.Envelope{Version: 3, CreatedAt: time.UnixMilli(1781460000123), FreshUntil: time.Unix(1781460120, 0), Payload: payload}
	if got := string(want.Encode()); got != written {
		t.Errorf("Go wrote     %s\nPython wrote %s", got, written)
	}

	envelope, err := fscache.ParseEnvelope([]byte(written))
	must(t, err)
	var read profile
	must(t, fscache.Unmarshal(envelope.Payload, &read))
	extra := read.Extra.(map[string]any)
	extra["at"] = extra["at"].(time.Time).UTC()
	if !reflect.DeepEqual(envelope, want) || !reflect.DeepEqual(read, value) {
		t.Errorf("read %+v\nwant %+v", read, value)
	}
	if !envelope.Serves(3, want.FreshUntil) || envelope.Serves(3, want.FreshUntil.Add(time.Microsecond)) || envelope.Serves(1, want.CreatedAt) {
		t.Error("an envelope serves its own version, through fresh_until")
	}
}

func TestPythonWritesBackWhatItReadsFromGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []any{math.NaN(), float32(0.1), time.Unix(1, 999).In(time.FixedZone("", 3600)), json.RawMessage(`{"é":[1,2]}`)}
	for range 2000 {
		values = append(values, math.Float64frombits(random.Uint64()), random.Float64()*math.Pow10(random.IntN(30)-10), string(random.Int32N(0x20000)))
	}
	text, err := fscache.Marshal(values)
	must(t, err)
	if back := python(t, `print(dumps(loads(sys.stdin.read())))`, text)[0]; back != string(text) {
		t.Errorf("Python changed the text")
	}
	var nan struct{ F float32 }
	if must(t, fscache.Unmarshal([]byte(`{"F": NaN}`), &nan)); !math.IsNaN(float64(nan.F)) {
		t.Errorf("NaN was read as %v", nan.F)
	}
}

func TestErrorsQuoteNothing(t *testing.T) {
	var errs []error
	for _, value := range []any{map[string]any{"MARKER": []byte("MARKER")}, map[string]string{"MARKER": "MARKER\xff"}, map[string]any{"MARKER": t.Name}} {
		_, err := fscache.Marshal(value)
		errs = append(errs, err)
	}
	for _, text := range []string{
		`MARKER`, `{"v": 1, "fresh_until": 1, "payload": MARKER}`, `{"v": "MARKER", "fresh_until": 1, "payload": 1}`,
		`{"v": 1.5, "fresh_until": 1, "payload": 1}`, `{"v": 1, "fresh_until": NaN, "payload": 1}`, `{"v": 1, "fresh_until": 1}`,
	} {
		_, err := fscache.ParseEnvelope([]byte(text))
		errs = append(errs, err)
	}
	for _, text := range []string{`{"MARKER": "MARKER"}`, `{"MARKER": {"iso": "MARKER"}}`, `{"MARKER": NaN, "MARKER`} {
		errs = append(errs, fscache.Unmarshal([]byte(text), new(map[string]time.Time)))
	}
	for i, err := range errs {
		if err == nil || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
