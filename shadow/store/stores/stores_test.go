package stores_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

func TestBadURLsAreExplainedWithoutTheirCredentials(t *testing.T) {
	for _, name := range []string{"SHADOWD_D1_TOKEN", "AWS_REGION"} {
		t.Setenv(name, "")
	}
	for url, want := range map[string]string{
		"SECRET@127.0.0.1":                                                    "begin the URL",
		"postgres://:SECRET@127.0.0.1":                                        "begin the URL",
		"redis://:SECRET%zz@127.0.0.1":                                        "percent-encode",
		"redis://SECRET:1/SECRET@127.0.0.1":                                   "percent-encode",
		"redis://SECRET:1?SECRET@127.0.0.1":                                   "percent-encode",
		"redis://SECRET:1#SECRET@127.0.0.1":                                   "percent-encode",
		"redis://:SECRET@127.0.0.1/one":                                       "database number",
		"redis://:SECRET@127.0.0.1?pool=1":                                    "unexpected option: pool",
		"redis://:SECRET@127.0.0.1?ca_file=ca.pem":                            "needs TLS",
		"redis+cluster://:SECRET@127.0.0.1/1":                                 "only database 0",
		"redis+sentinel://:SECRET@127.0.0.1":                                  "master_name",
		"redis+sentinel://127.0.0.1?master_name=m&password=a&SECRET":          "percent-encode",
		"memory://?capacity=0":                                                "capacity",
		"sqlite://":                                                           "want sqlite:",
		"sqlite://cache.db?prefix=a-b":                                        "the prefix",
		"d1://127.0.0.1":                                                      "SHADOWD_D1_TOKEN",
		"d1://127.0.0.1?token=SECRET":                                         "unknown parameter",
		"firestore://Project?emulator=127.0.0.1:1":                            "project id",
		"firestore://my-project/a/b?emulator=127.0.0.1:1":                     "want firestore:",
		"dynamodb://a:SECRET@cache?endpoint=http://127.0.0.1:1":               "name a region",
		"dynamodb://a:SECRET@cache?region=us-east-1&endpoint=ftp://127.0.0.1": "an endpoint must",
		"dynamodb://a:SECRET@cache?region=us-east-1&endpoint=http://127.0.0.1&chunk_bytes=9": "chunk_bytes",
	} {
		_, err := stores.Open(url, store.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: %v\nwant an error with %q", url, err, want)
		}
	}
}

func TestAnObservedSQLiteFileIsNotCreated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent.db")
	err := store.Ping(t.Context(), open(t, "sqlite://"+path, store.Options{ReadOnly: true}))
	if _, absent := os.Stat(path); err == nil || absent == nil {
		t.Errorf("Ping gave %v, and Stat %v", err, absent)
	}
}
