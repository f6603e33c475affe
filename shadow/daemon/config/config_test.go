package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow/daemon/config"
)

const good = `source:
  project: my-project
shadow:
  url: redis://:${PASSWORD}@127.0.0.1:6379/1
namespaces:
  lang: &low
    document: users/{id}
    fields: [language]
    value: doc.?language.orValue("")
    ttl: 300s
    risk: low
stages:
  - name: first
    namespaces: [lang]
`

func parse(text string) (*config.Config, error) {
	return config.Parse("f.yaml", strings.NewReader(text), func(name string) (string, bool) {
		value, ok := map[string]string{"PASSWORD": "hunter2", "BUDGET": "7", "YAML": "a: [b"}[name]
		return value, ok
	}, nil)
}

func ExampleLoad() {
	c, _ := config.Load("", nil)
	fmt.Println(len(c.Namespaces), "namespaces, from", c.Stages[0].Name, "to", c.Stages[len(c.Stages)-1].Name)
	// Output: 6 namespaces, from deploy to consider-data-protection
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	text := strings.Replace(good, "stages:", "  copy: {<<: *low, ttl: 1M, risk: LOW}\nverify:\n  budget: ${BUDGET}\ntest_prefix: ${YAML}\nlive:\n\nstages:", 1)
	c, err := parse("\ufeff---\n" + strings.ReplaceAll(text, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	if ns := c.Namespaces[1]; ns.TTL != time.Minute || ns.Critical() || c.Verify.Budget != 7 || c.Verify.Window != 5*time.Second || c.TestPrefix != "a: [b" || c.State.URL != c.Shadow.URL {
		t.Errorf("got %+v", c)
	}
}

func TestEachErrorHasItsLineAndFix(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"ttl:", "tll:", "f.yaml:10: namespaces.lang.tll: unknown key; the keys here are document, fields, value, allows, ttl, version, risk"},
		{"300s", "300", "f.yaml:10: namespaces.lang.ttl: write a duration with its unit"},
		{"    ttl: 300s\n", "", "f.yaml:6: namespaces.lang.ttl: give the app's TTL"},
		{"[language]", "[]", "f.yaml:8: namespaces.lang.fields: list the fields that the projection reads, as in `fields: [language]`; whole documents are never cached"},
		{"[language]", "language", "f.yaml:8: namespaces.lang.fields: write a list"},
		{"[language]", "['*']", `f.yaml:8: namespaces.lang.fields: "*" is not a field path`},
		{"[language]", "[locale]", "f.yaml:9: namespaces.lang.value: it reads language, which is never fetched: add that to `fields`"},
		{`.?language.orValue("")`, ".language", "f.yaml:9: namespaces.lang.value: it gives no value for a missing document"},
		{`.orValue("")`, "", "f.yaml:9: namespaces.lang.value: it gives no value for a missing document"},
		{`orValue("")`, "orValue(", "f.yaml:9: namespaces.lang.value: Syntax error"},
		{`doc.?language.orValue("")`, `{"a": 1}`, "f.yaml:9: namespaces.lang.value: write text here"},
		{"risk: low", "allows: value", "f.yaml:11: namespaces.lang.allows: it must be true or false"},
		{"risk: low", "ttl: 1s", "f.yaml:11: namespaces.lang.ttl: this key is given twice"},
		{"users/{id}", "users/{uid}", "f.yaml:7: namespaces.lang.document: give a document's path"},
		{"${PASSWORD}", "${UNSET}", "f.yaml:4: shadow.url: the environment variable UNSET is not set"},
		{"6379/1", "port/1", "f.yaml:4: shadow.url: "},
		{"redis://:${PASSWORD}@127.0.0.1:6379/1", "memory://", "f.yaml:1: state.url: evidence and findings need a Redis"},
		{"  project", "\tproject", "f.yaml:2: found character that cannot start any token; this is not valid YAML"},
		{"[lang]\n", "[lang]\n    after: [first]\n", `f.yaml:15: stages.0.after: "first" is not the name of an earlier stage`},
		{"[lang]\n", "[lang]\n    max_stale: 1%\n", "f.yaml:15: stages.0.max_stale: write a plain number, as 0.05 for 5%"},
		{"[lang]\n", "[lang]\n    max_stale_changes: 5\n", "f.yaml:15: stages.0.max_stale_changes: give a share"},
		{"[lang]\n", "[lang]\n    mode: audit\n", "f.yaml:15: stages.0.mode: write `shadow`, `live` or `control`"},
		{"[lang]\n", "[lang]\n    queries: [{name: a, query: up, max: 1}]\n", "f.yaml:15: stages.0.queries: a query needs prometheus.url"},
		{"[lang]\n", "[lang]\n---\nsource: {}\n", "f.yaml:15: a second YAML document begins here"},
		{"[lang]\n", "[lang]\n---\n---\nsource: {}\n", "f.yaml:16: a second YAML document begins here"},
		{"redis://:${PASSWORD}@127.0.0.1:6379/1", "*hunter2", "f.yaml: an alias names no anchor"},
		{good, "", "f.yaml:1: source.project: give the id"},
		{good, strings.Repeat("#", 1<<20+1), "f.yaml: the file is larger than"},
		{good, "namespaces: &a {<<: *a}", "f.yaml:1: namespaces.<<"},
	} {
		_, err := parse(strings.Replace(good, c.from, c.to, 1))
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestTraps(t *testing.T) {
	c, _ := config.Load("", nil)
	for env, want := range map[string]string{
		"ENABLED=false USER_LANGUAGE_ENABLED=false": "",
		"USER_LANGUAGE_ENABLED=On":                  "",
		"ENABLED=false USER_LANGUAGE_ENABLED=YES":   "user_language is still cached",
		"USER_BYOK_ENABLED=1":                       "user_byok is critical",
		"ENABLED=true":                              "switches on the critical namespace user_subscription",
		"GLOBAL_VERSION=2":                          "the app uses version 2 and live.global_version is 1",
		"USER_LANG_ENABLED=true":                    "misspelt",
		"USER_LANGUAGE_ENABLED=enabled":             "reads this value as false",
	} {
		flags := map[string]string{}
		for flag := range strings.FieldsSeq(env) {
			name, value, _ := strings.Cut(flag, "=")
			flags["FIRESTORE_CACHE_"+name] = value
		}
		if traps := c.Traps(flags); (want == "") != (len(traps) == 0) || !strings.Contains(fmt.Sprint(traps), want) {
			t.Errorf("%s: got %v", env, traps)
		}
	}
}

func TestReadFlags(t *testing.T) {
	flags, err := config.ReadFlags("f", strings.NewReader("\ufeffFIRESTORE_CACHE_A='on' # $why\r\nFOO\r\nmy-key=\"\r\n# FIRESTORE_CACHE_B=1\r\nexport FIRESTORE_CACHE_C=\r\n"))
	if fmt.Sprint(flags, err) != "map[FIRESTORE_CACHE_A:on FIRESTORE_CACHE_C:] <nil>" {
		t.Errorf("got %v, %v", flags, err)
	}
	for _, line := range []string{"FIRESTORE_CACHE_A=${X}", `FIRESTORE_CACHE_A="on`, "- name: FIRESTORE_CACHE_A"} {
		if _, err := config.ReadFlags("f", strings.NewReader("\n"+line)); err == nil || !strings.HasPrefix(err.Error(), "f:2: ") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
