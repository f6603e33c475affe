package projection_test

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/pyjson"
	"github.com/shadowd/shadowd/shadow/projection"
)

func Example() {
	ns, _ := projection.Compile("user_language", projection.Spec{
		Document: "users/{id}", Fields: []string{"language"}, Value: `doc.?language.orValue("")`, TTL: 5 * time.Minute,
	})
	truth, _ := ns.Project(map[string]any{"language": "en"})
	served, _ := projection.DigestJSON([]byte(`"en"`))
	fmt.Println(ns.Path("uid_123"), projection.DigestOf(truth) == served)
	// Output: users/uid_123 true
}

func digest(t *testing.T, text string) projection.Digest {
	t.Helper()
	d, err := projection.DigestJSON([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return d
}

func stamp(iso string) string {
	return `{"__firestore_cache_type__": "datetime", "iso": "` + iso + `"}`
}

func TestEquality(t *testing.T) {
	// Values are equal within a group, and differ between groups.
	groups := [][]string{
		{`1`, `1.0`, `1e0`}, {`0`, `-0`, `-0.0`}, {`0.1`}, {`"1"`}, {`true`}, {`false`}, {`null`}, {`"null"`}, {`""`},
		{`9007199254740992`, `9007199254740992.0`}, {`9007199254740993`},
		{`9223372036854775807`}, {`9223372036854775808`, `9223372036854775807.0`}, {`-9223372036854775808`, `-9223372036854775808.0`},
		{`"\u0000"`}, {`"abcdefghijklm"`}, {`"abcdefghijkln"`}, {`"abcdefghijklmn"`}, {`"abcdefghijklmo"`}, {`"abcdefghijklm\u000f"`},
		{`NaN`}, {`Infinity`, `1e999`}, {`-Infinity`},
		{`{"a": 1, "b": {"c": 2, "d": 3}}`, `{"b":{"d":3,"c":2},"a":1.0}`, `{"a": 7, "b": {"c": 2, "d": 3}, "a": 1}`},
		{`{}`}, {`{"a": null}`}, {`[]`}, {`[1, 2]`}, {`[2, 1]`}, {`[12]`}, {`[[1], 2]`}, {`["a", "b"]`}, {`["ab"]`},
		{`"é😀"`, `"\u00e9\ud83d\ude00"`}, {`"e\u0301😀"`}, {`"\ud83d"`}, {`"\ufffd"`},
		{stamp("2026-06-14T22:00:00+00:00"), stamp("2026-06-15T03:30:00.000000+05:30")},
		{stamp("2026-06-14T22:00:00.000001+00:00")}, {`"2026-06-14T22:00:00+00:00"`},
	}
	seen := map[projection.Digest]string{}
	for _, group := range groups {
		want := digest(t, group[0])
		if other, clash := seen[want]; clash || !want.Comparable() {
			t.Errorf("%s equals %q", group[0], other)
		}
		seen[want] = group[0]
		for _, text := range group {
			if digest(t, text) != want {
				t.Errorf("%s differs from %s", text, group[0])
			}
		}
	}
	if digest(t, `[`+stamp("2026-06-14T22:00:00")+`]`).Comparable() {
		t.Error("a timestamp without an offset is comparable")
	}
	if projection.DigestOf(map[string]any{"key": projection.Incomparable{}}).Comparable() {
		t.Error("bytes are comparable")
	}
	if projection.DigestOf([]any{math.NaN(), time.Unix(1, 1500)}) != digest(t, `[NaN, `+stamp("1970-01-01T00:00:01.000001Z")+`]`) {
		t.Error("a source value differs from its encoding")
	}
}

func FuzzTextAndValueDigestAlike(f *testing.F) {
	f.Add(`{"b": [1, 2.5, "x"], "a": {"z": null}}`)
	f.Add(stamp("2026-06-14T22:00:00+00:00"))
	f.Add(`{"a":`)
	f.Fuzz(func(t *testing.T, text string) {
		fromText, err := projection.DigestJSON([]byte(text))
		value, _ := pyjson.Decode([]byte(text))
		if err == nil && fromText.Comparable() && fromText != projection.DigestOf(value) {
			t.Fatal("the digests differ")
		}
	})
}

func compile(t *testing.T, value, allows string, fields ...string) *projection.Namespace {
	t.Helper()
	ns, err := projection.Compile("ns", projection.Spec{Document: "users/{id}", Fields: fields, Value: value, Allows: allows, TTL: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return ns
}

func TestProject(t *testing.T) {
	doc := map[string]any{"language": "en", "other": 1.0, "prefs": map[string]any{"words": []any{"a", nil}, "secret": "x", "since": time.Unix(5, 0)}}
	for _, c := range []struct{ value, fields, want string }{
		{`doc`, "language prefs.words absent.field", `{"language": "en", "prefs": {"words": ["a", null]}}`},
		{`{"w": doc.?prefs.words.orValue([]) + [1u], "at": doc.?prefs.since.orValue(null), "off": doc.?prefs.off.orValue(false)}`, "prefs",
			`{"w": ["a", null, 1], "at": ` + stamp("1970-01-01T00:00:05Z") + `, "off": false}`},
		{`doc.?prefs.words.orValue([]).filter(w, w != null).map(w, w.upperAscii())`, "prefs", `["A"]`},
	} {
		got, err := compile(t, c.value, "", strings.Fields(c.fields)...).Project(doc)
		if err != nil || projection.DigestOf(got) != digest(t, c.want) {
			t.Errorf("%s: got %v, %v", c.value, got, err)
		}
	}
}

func TestCostlyExpressionStops(t *testing.T) {
	ns := compile(t, `doc.?l.orValue([]).all(a, doc.l.all(b, a == b))`, "", "l")
	if _, err := ns.Project(map[string]any{"l": make([]any, 5000)}); err == nil {
		t.Error("25 million steps were allowed")
	}
}

func TestMaskJoinsNamespaces(t *testing.T) {
	got := projection.Mask(compile(t, "doc", "", "a.b", "c-d", "`e.f`.g"), compile(t, "doc", "", "a", "a.z"))
	if want := []string{"a", "`c-d`", "`e.f`.g"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyConfiguredNamesAreShown(t *testing.T) {
	ns := compile(t, `doc.?byok.orValue({})`, `value.?active.orValue(false)`, "byok")
	before := map[string]any{"active": true, "user text": 1.0}
	if got := ns.DifferingFields(before, map[string]any{"active": false, "user text": int64(1)}); !reflect.DeepEqual(got, []string{"active"}) {
		t.Errorf("got %q", got)
	}
	if got := ns.DifferingFields(before, map[string]any{"active": true}); !reflect.DeepEqual(got, []string{"byok"}) {
		t.Errorf("got %q", got)
	}
	if granted, known := ns.Grants(before); !granted || !known {
		t.Errorf("got %v, %v", granted, known)
	}
}
