package pyjson

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestDecodeReadsPythonsDialect(t *testing.T) {
	for text, want := range map[string]any{
		`[1, 1.0, -Infinity, 1e999]`: []any{int64(1), 1.0, math.Inf(-1), math.Inf(1)},
		`"\ud83d\ude00 \u00e9\n"`:    "😀 é\n",
		`"\ud83d"`:                   "\xed\xa0\xbd",
		`{"a": 1, "a": null}`:        map[string]any{"a": nil},
		`{"__firestore_cache_type__": "datetime", "iso": "2026-06-14T22:00:00.120000Z"}`: time.Date(2026, 6, 14, 22, 0, 0, 120e6, time.UTC),
	} {
		if got, err := Decode([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
	if got, err := Decode([]byte("NaN")); err != nil || !math.IsNaN(got.(float64)) {
		t.Errorf("NaN: got %v, %v", got, err)
	}
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	if _, err := Decode(nested(MaxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := Decode(nested(MaxDepth + 1)); err == nil || !strings.Contains(err.Error(), "nested") {
		t.Errorf("got %v", err)
	}
}

func FuzzAgreesWithStandardJSON(f *testing.F) {
	for _, seed := range []string{``, `{}`, `[,]`, `[1,]`, `{"a":1,}`, `{"a" 1}`, `01`, `-`, `1.`, `1e+5`, `"\u12"`, `"\x"`,
		"\"a\nb\"", `"0123456789abcdef\"0123456789"`, `[[],[]]`, `[{}{}]`, `nul`, `true false`, "1\x00", `{"a":[1,{"b":"\u00e9"}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s := Scan(text)
		s.Raw()
		value, err := Decode(text)
		if (s.End() == nil) != (err == nil) {
			t.Fatalf("Raw says %v, Decode says %v", s.End(), err)
		}
		if bytes.ContainsAny(text, "NI") || len(text) > 2*MaxDepth {
			return
		}
		if json.Valid(text) != (err == nil) {
			t.Fatalf("valid is %v, but got %v", json.Valid(text), err)
		}
		var want string
		if got, ok := value.(string); ok && utf8.ValidString(got) && json.Unmarshal(text, &want) == nil && got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
