package shadow_test

import (
	"context"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/memory"
)

// oneChange is a source in which every user's language went from en to de at one instant.
type oneChange struct {
	written time.Time
	now     *time.Time
}

func (h oneChange) Read(_ context.Context, paths, _ []string, at time.Time, found func(int, shadow.Document)) error {
	if at.IsZero() {
		at = *h.now
	}
	doc := shadow.Document{Exists: true, Fields: map[string]any{"language": "de"}, Updated: h.written.UnixMicro(), Read: at.UnixMicro()}
	if at.Before(h.written) {
		doc.Fields, doc.Updated = map[string]any{"language": "en"}, 1
	}
	for i := range paths {
		found(i, doc)
	}
	return nil
}

func Example() {
	language, _ := projection.Compile("user_language", projection.Spec{
		Document: "users/{id}", Fields: []string{"language"}, Value: `doc.?language.orValue("")`, TTL: 5 * time.Minute,
	})
	now, configured := time.Unix(1781460000, 0), []*projection.Namespace{language}
	engine := shadow.New(shadow.Options{
		Namespaces: configured, Verify: shadow.DefaultVerify, History: oneChange{now.Add(time.Second), &now},
		Shadow: memory.New(store.Options{}), Key: secret.Random(), Now: func() time.Time { return now },
	})

	now = now.Add(4 * time.Second)
	event := `{"op":"read","namespace":"user_language","id":"uid_123","at":1781460004,"result":"hit","value":"en"}`
	_ = engine.Ingest(shadow.NewParser(configured, false).Parse([]byte(event), now))

	now = now.Add(5 * time.Second)
	engine.Advance(context.Background())
	engine.Judge(context.Background())
	for _, finding := range engine.Collect().Findings {
		fmt.Println(finding.Verdict, finding.Cause, finding.AgeSeconds)
	}
	// Output: stale missed_invalidation 3
}
