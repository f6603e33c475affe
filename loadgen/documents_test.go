package loadgen

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow/projection"
)

func compile(name, risk, fields, value, allows string) *projection.Namespace {
	ns, err := projection.Compile(name, projection.Spec{
		Document: "users/{id}", Fields: strings.Fields(fields), Value: value, Allows: allows, TTL: time.Minute, Risk: risk,
	})
	if err != nil {
		panic(err)
	}
	return ns
}

var appNamespaces = []*projection.Namespace{
	compile("language", "low", "language", `doc.?language.orValue("")`, ""),
	compile("prefs", "low", "prefs language",
		`{"single": doc.?prefs.single.orValue(false), "words": doc.?prefs.words.orValue([]), "language": doc.?language.orValue("")}`, ""),
	compile("subscription", "", "subscription", `doc.?subscription.orValue(null)`,
		`value != null && value.?plan.orValue("basic") != "basic" && value.?status.orValue("") == "active"`),
	compile("byok", "", "byok", `doc.?byok.orValue({})`, `value.?active.orValue(false)`),
}

func TestEveryKindOfProjectionCanBeChanged(t *testing.T) {
	alternating := []*projection.Namespace{
		compile("admin", "", "roles", `"admin" in doc.?roles.orValue([])`, `value`),
		compile("tier", "", "points", `doc.?points.orValue(0) > 1000 ? "gold" : "plain"`, ""),
		compile("banned", "", "banned", `doc.?banned.orValue(false)`, `!value`),
	}
	all := slices.Concat(appNamespaces, alternating, []*projection.Namespace{
		compile("quota", "", "limits.`a.b` used", `{"left": doc.?limits[?"a.b"].orValue(0) - doc.?used.orValue(0), "used": doc.?used.orValue(0) > 5}`, ""),
		compile("renamed", "", "a b", `{"on": doc.?a.orValue(""), "note": doc.?b.orValue("")}`, `value.on == "yes"`),
		compile("gated", "", "shown text", `doc.?shown.orValue(false) ? doc.?text.orValue("") : ""`, ""),
	})
	docs, err := NewDocuments(all)
	if err != nil {
		t.Fatal(err)
	}
	for i, ns := range all {
		doc, seen := docs.Initial("u", 0)["users/u"], map[projection.Digest]bool{}
		for n := int64(1); n <= 6; n++ {
			before, _ := ns.Project(doc)
			doc = docs.recipes[i].assignments(n, 0).applyTo(doc)
			after, err := ns.Project(doc)
			was, _ := ns.Grants(before)
			if is, known := ns.Grants(after); err != nil || projection.DigestOf(before) == projection.DigestOf(after) || (ns.Allows != "" && (!known || is == was)) {
				t.Errorf("%s, change %d: from %v to %v, %v", ns.Name, n, before, after, err)
			}
			seen[projection.DigestOf(after)] = true
		}
		if len(seen) < 6 && !slices.Contains(alternating, ns) {
			t.Errorf("%s took %d values in 6 changes", ns.Name, len(seen))
		}
	}
}

func TestAWriteNamesEveryNamespaceThatItChanges(t *testing.T) {
	docs, _ := NewDocuments(appNamespaces)
	for name, want := range map[string][]string{"language": {"language", "prefs"}, "prefs": {"prefs"}, "byok": {"byok"}} {
		if write, err := docs.Change(name, 1); err != nil || !slices.Equal(write.Changes, want) {
			t.Errorf("%s: got %+v, %v", name, write, err)
		}
	}
}

func TestAConstantProjectionIsRefused(t *testing.T) {
	_, err := NewDocuments([]*projection.Namespace{compile("fixed", "", "a", `"always"`, "")})
	if err == nil || !strings.Contains(err.Error(), "namespace fixed: no write to a") {
		t.Error(err)
	}
}
