package source_test

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/source"
)

func Example() {
	embedded, _ := sandbox.StartFirestore(sandbox.Options{})
	defer embedded.Close()
	db, _ := source.Open(context.Background(), source.Target{Project: sandbox.Project, Database: "(default)", Emulator: embedded.Addr})
	defer db.Close()
	_ = db.Read(context.Background(), []string{"users/uid_123"}, []string{"language"}, time.Time{}, func(_ int, doc shadow.Document) {
		fmt.Println("exists:", doc.Exists)
	})
	// Output: exists: false
}

func TestOnTheEmulator(t *testing.T) {
	addr := testenv.FirestoreEmulator(t)
	w, _ := writer.Dial(addr, "p")
	defer w.Close()
	db, _ := source.Open(t.Context(), source.Target{Project: "p", Database: "(default)", Emulator: addr})
	defer db.Close()
	every := map[string]any{
		"null": nil, "false": false, "true": true, "zero": int64(0), "least": int64(math.MinInt64), "half": -0.5, "empty": "", "text": "é😀",
		"when": time.UnixMicro(-1234567).UTC(), "none": []any{}, "nothing": map[string]any{}, "list": []any{int64(1), map[string]any{"a.b": nil}}, "bytes": []byte{1},
	}
	first, err := w.Set(t.Context(), "users/u", map[string]any{"every": every, "unmasked": true})
	second, _ := w.Set(t.Context(), "users/u", map[string]any{"every": "changed"})
	if every["bytes"] = (projection.Incomparable{}); err != nil || db.Ping(t.Context()) != nil {
		t.Fatal(err, db.Ping(t.Context()))
	}
	before := second.Add(-time.Microsecond)
	got := make([]string, 3)
	err = db.Read(t.Context(), []string{"users/u", "users/missing", "users/u"}, []string{"every"}, before, func(i int, doc shadow.Document) { got[i] = fmt.Sprintf("%#v", doc) })
	found := shadow.Document{Exists: true, Fields: map[string]any{"every": every}, Updated: first.UnixMicro(), Read: before.UnixMicro()}
	var want []string
	for _, doc := range []shadow.Document{found, {Read: before.UnixMicro()}, found} {
		want = append(want, fmt.Sprintf("%#v", doc))
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if err := db.Read(t.Context(), []string{"users/SECRET/odd"}, nil, time.Time{}, func(int, shadow.Document) {}); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}
