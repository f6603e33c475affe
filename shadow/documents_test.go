package shadow_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/shadowd/shadowd/shadow/api"
)

func TestForgettingSomeEntitiesLeavesTheOthers(t *testing.T) {
	const users, lastRound = 300, 600.0
	w := newWorld(t)
	readAll := func(at float64, every int) {
		for user := 0; user < users; user += every {
			w.send(at, readIn("lang", fmt.Sprint("u", user), at, 0, api.ResultDisabled, ""))
		}
	}
	readAll(1, 1)
	for at := 100.0; at <= lastRound; at += 100 { // each after the last entry has expired
		readAll(at, 3)
	}
	readAll(lastRound+5, 1)
	w.expect(api.ModeShadow, fmt.Sprint(users/3, " match"))
	if w.runUntil(1000, 10); w.engine.Backlog().Entities != 0 {
		t.Errorf("got %+v", w.engine.Backlog())
	}
}

func TestABatchCanBeReusedOnceIngested(t *testing.T) {
	w := newWorld(t)
	w.write(-500, "u", "byok", map[string]any{"active": false})
	body := []byte(readIn("byok", "u", 0, 0, api.ResultHit, map[string]any{"active": true}))
	batch := parser.Parse(body, w.clock())
	if err := w.engine.Ingest(batch); err != nil {
		t.Fatal(err)
	}
	batch.Release()
	copy(body, bytes.Repeat([]byte("x"), len(body)))
	w.send(1, hit(1, ""))
	w.expect(api.ModeLive, "1 match", "unknown 0×1")
	f := w.findings()[0]
	if id, _ := key.OpenID(f.SealedID); id != "u" || f.Access != api.WrongGrant || !slices.Equal(f.Fields, []string{"active"}) {
		t.Errorf("got %+v for %q", f, id)
	}
}
