package scorecard

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/projection"
)

// micros is a Unix time or a duration, in microseconds.
type micros = int64

const (
	millisecond micros = 1000
	second             = 1000 * millisecond

	ttl       = 60 * second
	tolerance = second
)

// user is a document. The zero value is a missing one.
type user struct {
	exists   bool
	language string
	words    int
	active   bool
	lastSeen micros // read by no namespace
}

func (u user) fields() map[string]any {
	if !u.exists {
		return nil
	}
	return map[string]any{
		"language": u.language, "prefs": map[string]any{"vocabulary": []any{int64(u.words)}},
		"byok": map[string]any{"active": u.active}, "last_seen": u.lastSeen,
	}
}

// The namespaces. The first two share a field, and the first and last return to earlier values.
const (
	language = iota
	prefs
	byok
	namespaceCount
)

var namespaceNames = [namespaceCount]string{"language", "prefs", "byok"}

// values is what the app would cache for u, as JSON.
func (u user) values() [namespaceCount]string {
	text, _ := json.Marshal(u.language)
	if !u.exists {
		return [...]string{`""`, `{"language": "", "vocabulary": []}`, `{}`}
	}
	return [...]string{string(text), fmt.Sprintf(`{"language": %s, "vocabulary": [%d]}`, text, u.words), fmt.Sprintf(`{"active": %t}`, u.active)}
}

// foreignValues belong to a user who is in no session.
var foreignValues = user{exists: true, language: "tlh", words: -1}.values()

func compileNamespaces() (namespaces []*projection.Namespace, err error) {
	for i, spec := range [namespaceCount]projection.Spec{
		{Fields: []string{"language"}, Value: `doc.?language.orValue("")`, Risk: "low"},
		{Fields: []string{"prefs", "language"}, Value: `{"vocabulary": doc.?prefs.vocabulary.orValue([]), "language": doc.?language.orValue("")}`, Risk: "low"},
		{Fields: []string{"byok"}, Value: `doc.?byok.orValue({})`, Allows: `value.?active.orValue(false)`},
	} {
		spec.Document, spec.TTL = "users/{id}", time.Duration(ttl)*time.Microsecond
		ns, err := projection.Compile(namespaceNames[i], spec)
		if err != nil {
			return nil, err
		}
		namespaces = append(namespaces, ns)
	}
	return namespaces, nil
}
