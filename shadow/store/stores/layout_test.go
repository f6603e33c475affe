package stores_test

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/store"
)

// These tests read and plant records without the stores' own code.
var layoutChecks = map[string]func(t *testing.T, url string){
	"firestore": checkFirestoreLayout,
	"dynamodb":  checkDynamoDBLayout,
	"sqlite":    checkSQLiteLayout,
	"d1":        checkD1Layout,
}

// hashOfK is SHA-256 of the key "k".
const hashOfK = "8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a"

func at(millis int64) store.Options {
	return store.Options{Prefix: "titlesearch", Now: func() time.Time { return time.UnixMilli(1790769600000 + millis) }}
}

func sameJSON(t *testing.T, got, want string) {
	t.Helper()
	var gotValue, wantValue any
	must(t, errors.Join(json.Unmarshal([]byte(got), &gotValue), json.Unmarshal([]byte(want), &wantValue)))
	if !reflect.DeepEqual(gotValue, wantValue) {
		t.Errorf("stored %.400s\nwant   %.400s", got, want)
	}
}

func member(t *testing.T, object, name string) string {
	t.Helper()
	var members map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(object), &members))
	return string(members[name])
}

func generationIn(t *testing.T, metadata string) string {
	t.Helper()
	generation := regexp.MustCompile(`"([0-9a-f]{16})"`).FindStringSubmatch(member(t, metadata, "generation"))
	if generation == nil {
		t.Fatalf("no generation in %s", metadata)
	}
	return generation[1]
}

func wantValue(t *testing.T, s store.Store, why, want string) {
	t.Helper()
	if got, err := s.Get(t.Context(), "k"); err != nil || string(got) != want {
		t.Errorf("%s: Get = %q, %v; want %q", why, got, err, want)
	}
}

func wantNoBlob(t *testing.T, s store.Store, why string) {
	t.Helper()
	if blob, err := s.GetBlob(t.Context(), "k"); blob != nil || err != nil {
		t.Errorf("%s: GetBlob found %t, %v; want a miss", why, blob != nil, err)
	}
}

func wantCorrupt(t *testing.T, s store.Store) {
	t.Helper()
	if _, err := s.Get(t.Context(), "k"); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("Get of text that is not JSON: %v", err)
	}
	if values, err := store.GetMany(t.Context(), s, []string{"k"}); err != nil || string(values[0]) != "{" {
		t.Errorf("GetMany of text that is not JSON: %q, %v", values, err)
	}
}

// writeSamples writes the value "v", and a blob of one chunk of zeros and then the byte 255.
func writeSamples(t *testing.T, s store.Store, chunkBytes int, blobTTL time.Duration) (firstChunk string) {
	must(t, s.Set(t.Context(), "k", []byte(`"v"`), time.Minute))
	chunk := make([]byte, chunkBytes)
	must(t, s.PutBlob(t.Context(), "k", store.Blob{Bytes: append(chunk, 255), ContentType: "image/png"}, blobTTL))
	return base64.StdEncoding.EncodeToString(chunk)
}

func parameter(t *testing.T, storeURL, name string) string {
	u, err := url.Parse(storeURL)
	must(t, err)
	return u.Query().Get(name)
}

func checkFirestoreLayout(t *testing.T, storeURL string) {
	call := func(method, path, body string) string {
		return testenv.MustCall(t, method, "http://"+parameter(t, storeURL, "emulator")+"/v1/projects/demo-project/databases/(default)/documents/titlesearch_"+path,
			body, http.Header{"Authorization": {"Bearer owner"}, "Content-Type": {"application/json"}})
	}
	fields := func(path string) string { return member(t, call(http.MethodGet, path, ""), "fields") }
	s := open(t, storeURL, at(0))
	firstChunk := writeSamples(t, s, 524288, 60001*time.Millisecond)

	sameJSON(t, fields("cache/"+hashOfK), `{"key": {"stringValue": "k"}, "value": {"stringValue": "\"v\""},
		"expiresAt": {"integerValue": "1790769660000"}, "expireAt": {"timestampValue": "2026-09-30T12:01:00Z"}}`)
	const cleanup = `"expireAt": {"timestampValue": "2026-09-30T12:01:00.001Z"}`
	generation := generationIn(t, fields("blobs/"+hashOfK))
	sameJSON(t, fields("blobs/"+hashOfK), `{"key": {"stringValue": "k"}, "contentType": {"stringValue": "image/png"},
		"generation": {"stringValue": "`+generation+`"}, "chunks": {"integerValue": "2"}, "expiresAt": {"integerValue": "1790769660001"}, `+cleanup+`}`)
	chunks := "blob_chunks/" + hashOfK + "." + generation
	sameJSON(t, fields(chunks+".0"), `{"bytes": {"bytesValue": "`+firstChunk+`"}, `+cleanup+`}`)
	sameJSON(t, fields(chunks+".1"), `{"bytes": {"bytesValue": "/w=="}, `+cleanup+`}`)

	call(http.MethodPatch, chunks+".1", `{"fields": {"bytes": {"stringValue": "/w=="}}}`)
	wantNoBlob(t, s, "a chunk of another type")
	call(http.MethodDelete, chunks+".1", "")
	wantNoBlob(t, s, "a missing chunk")

	plant := func(key, value, expiry string) {
		call(http.MethodPatch, "cache/"+hashOfK, fmt.Sprintf(`{"fields": {"key": {"stringValue": %q}, "value": {"stringValue": %q}, "expiresAt": %s, "extra": {"nullValue": null}}}`, key, value, expiry))
	}
	plant("k", "1", `{"integerValue": "1790769660000"}`)
	wantValue(t, s, "another writer's document", "1")
	plant("other", "1", `{"integerValue": "1790769660000"}`)
	wantValue(t, s, "a stored key that differs", "")
	plant("k", "1", `{"doubleValue": 1790769660000}`)
	wantValue(t, s, "an expiry that is a double", "")
	plant("k", "{", `{"integerValue": "1790769660000"}`)
	wantCorrupt(t, s)
}

type rawTable struct {
	t    *testing.T
	addr string
}

func (r rawTable) call(action, members string) string {
	return testenv.CallDynamoDB(r.t, r.addr, action, `{"TableName": "`+testenv.DynamoDBTable+`", `+members+`}`)
}

func (r rawTable) put(pk, attributes string) {
	r.call("PutItem", `"Item": {"pk": {"S": "`+pk+`"}, `+attributes+`}`)
}

func (r rawTable) get(pk string) string {
	return member(r.t, r.call("GetItem", `"Key": {"pk": {"S": "`+pk+`"}}`), "Item")
}

func (r rawTable) holds(pk, attributes string) {
	r.t.Helper()
	sameJSON(r.t, r.get(pk), `{"pk": {"S": "`+pk+`"}, `+attributes+`}`)
}

func blobMetadata(generation string, chunks int) string {
	return fmt.Sprintf(`"key": {"S": "k"}, "contentType": {"S": "image/png"}, "generation": {"S": %q},
		"chunks": {"N": "%d"}, "expiresAt": {"N": "1790769660001"}, "ttl": {"N": "1790769661"}`, generation, chunks)
}

func checkDynamoDBLayout(t *testing.T, storeURL string) {
	table := rawTable{t, strings.TrimPrefix(parameter(t, storeURL, "endpoint"), "http://")}
	s := open(t, storeURL, at(0))
	firstChunk := writeSamples(t, s, 262144, 60001*time.Millisecond)

	table.holds("c#"+hashOfK, `"key": {"S": "k"}, "value": {"S": "\"v\""}, "expiresAt": {"N": "1790769660000"}, "ttl": {"N": "1790769660"}`)
	generation := generationIn(t, table.get("b#"+hashOfK))
	table.holds("b#"+hashOfK, blobMetadata(generation, 2))
	chunks := "bc#" + hashOfK + "#" + generation
	table.holds(chunks+"#0", `"bytes": {"B": "`+firstChunk+`"}, "ttl": {"N": "1790769661"}`)
	table.holds(chunks+"#1", `"bytes": {"B": "/w=="}, "ttl": {"N": "1790769661"}`)

	table.call("DeleteItem", `"Key": {"pk": {"S": "`+chunks+`#0"}}`)
	wantNoBlob(t, s, "a missing chunk")
	for _, count := range []int{-1, 1 << 40} {
		table.put("b#"+hashOfK, blobMetadata(generation, count))
		wantNoBlob(t, s, "an absurd count of chunks")
	}
	table.put("b#"+hashOfK, blobMetadata("", 0))
	wantNoBlob(t, s, "an empty generation")
	table.put("c#"+hashOfK, `"key": {"S": "other"}, "value": {"S": "1"}, "expiresAt": {"N": "1790769660000"}`)
	wantValue(t, s, "a stored key that differs", "")
	table.put("c#"+hashOfK, `"key": {"S": "k"}, "value": {"N": "1"}, "expiresAt": {"N": "1790769660000"}`)
	wantValue(t, s, "a value of another type", "")
}

func TestTrueSizeChunksAreReadOnDynalite(t *testing.T) {
	t.Parallel()
	table := rawTable{t, testenv.Dynalite(t)}
	var whole []byte
	for i, size := range []int{307200, 307200, 307200, 126976} {
		chunk := bytes.Repeat([]byte{byte(i + 1)}, size)
		whole = append(whole, chunk...)
		table.put(fmt.Sprintf("bc#%s#0123456789abcdef#%d", hashOfK, i), `"bytes": {"B": "`+base64.StdEncoding.EncodeToString(chunk)+`"}`)
	}
	table.put("b#"+hashOfK, blobMetadata("0123456789abcdef", 4))
	blob, err := open(t, testenv.DynamoDBURL(table.addr), at(0)).GetBlob(t.Context(), "k")
	if err != nil || blob == nil || !bytes.Equal(blob.Bytes, whole) {
		t.Fatalf("the blob did not read back whole: %v", err)
	}
}

func checkSQLiteLayout(t *testing.T, storeURL string) {
	db, err := sql.Open("sqlite", strings.TrimPrefix(storeURL, "sqlite://"))
	must(t, err)
	defer db.Close()
	checkSQLLayout(t, storeURL, " STRICT", func(statement string) (cell string) {
		must(t, db.QueryRow(statement).Scan(&cell))
		return cell
	})
}

func checkD1Layout(t *testing.T, storeURL string) {
	_, addr, _ := strings.Cut(storeURL, "@")
	checkSQLLayout(t, storeURL, "", func(statement string) string {
		body, _ := json.Marshal(map[string]any{"statements": []any{map[string]string{"sql": statement}}})
		var reply struct{ Rows [][]any }
		must(t, json.Unmarshal([]byte(testenv.MustCall(t, http.MethodPost, "http://"+addr, string(body), http.Header{"Authorization": {"Bearer " + testenv.D1Token}})), &reply))
		return fmt.Sprint(reply.Rows[0][0])
	})

	observer := at(0)
	observer.ReadOnly = true
	must(t, store.Ping(t.Context(), open(t, "d1+http://:"+testenv.D1ReadToken+"@"+addr, observer)))
	for token, want := range map[string]string{testenv.D1ReadToken: "403", "wrong": "401"} {
		err := open(t, "d1+http://:"+token+"@"+addr, at(0)).Set(t.Context(), "k", []byte("1"), time.Minute)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a write with the token %q: %v, want HTTP %s", token, err, want)
		}
	}
}

// cell runs a statement and returns its first cell.
func checkSQLLayout(t *testing.T, storeURL, tableSuffix string, cell func(statement string) string) {
	expect := func(statement, want string) {
		t.Helper()
		if got := cell(statement); got != want {
			t.Errorf("%s\ngave %s\nwant %s", statement, got, want)
		}
	}
	s := open(t, storeURL, at(0))
	writeSamples(t, s, 1, time.Minute)
	expect("SELECT json_array(key, value, expires_at, typeof(expires_at)) FROM titlesearch_cache", `["k","\"v\"",1790769660000,"integer"]`)
	expect("SELECT json_array(key, hex(bytes), typeof(bytes), content_type, expires_at) FROM titlesearch_blobs", `["k","00FF","blob","image/png",1790769660000]`)

	migration, err := os.ReadFile("../../../deploy/d1/migrations/0001_cache.sql")
	must(t, err)
	expect("SELECT group_concat(sql || ';' || char(10), '') FROM sqlite_master WHERE name LIKE 'titlesearch%'",
		strings.NewReplacer("shadowd", "titlesearch", " IF NOT EXISTS", "", "NULL);", "NULL)"+tableSuffix+";").Replace(string(migration)))

	cell("UPDATE titlesearch_cache SET value = '{' RETURNING key")
	wantCorrupt(t, s)

	const rowCounts = "SELECT (SELECT count(*) FROM titlesearch_cache) || ' ' || (SELECT count(*) FROM titlesearch_blobs)"
	observer := at(60_000)
	observer.ReadOnly = true
	wantValue(t, open(t, storeURL, observer), "an expired row", "")
	wantNoBlob(t, open(t, storeURL, observer), "an expired row")
	expect(rowCounts, "1 1")

	later := open(t, storeURL, at(60_000))
	wantValue(t, later, "an expired row", "")
	expect(rowCounts, "0 1")
	setNumbered(t, later, "sweep:", 199, []byte("1"))
	expect(rowCounts, "199 1")
	setNumbered(t, later, "sweep:", 1, []byte("1"))
	expect(rowCounts, "199 0")
}
