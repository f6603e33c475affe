package stores_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

type reply struct {
	status int
	body   string // or the target of a redirect
}

// mock gives its replies in order and then repeats the last. It keeps each request's headers and body.
type mock struct {
	url, addr string
	mu        sync.Mutex
	requests  []string
}

func serve(t *testing.T, replies ...reply) *mock {
	m := &mock{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		next := replies[min(len(m.requests), len(replies)-1)]
		m.requests = append(m.requests, fmt.Sprintf("%s %v %s", r.URL.Path, r.Header, body))
		if next.status == http.StatusTemporaryRedirect {
			w.Header().Set("Location", next.body)
		}
		w.WriteHeader(next.status)
		fmt.Fprint(w, next.body)
	}))
	t.Cleanup(server.Close)
	m.url, m.addr = server.URL, server.Listener.Addr().String()
	return m
}

// saw expects one request for each element, holding all of its space-separated parts, and none that begins with !.
func (m *mock) saw(t *testing.T, wants ...string) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.requests) != len(wants) {
		t.Fatalf("got %d requests, want %d: %q", len(m.requests), len(wants), m.requests)
	}
	for i, want := range wants {
		for part := range strings.FieldsSeq(want) {
			if part, unwanted := strings.CutPrefix(part, "!"); strings.Contains(m.requests[i], part) == unwanted {
				t.Errorf("request %d does not match %q: %s", i+1, want, m.requests[i])
			}
		}
	}
}

var urlsOver = map[string]func(addr string) string{
	"firestore": func(addr string) string { return "firestore://demo-project?emulator=" + addr },
	"dynamodb":  testenv.DynamoDBURL,
	"d1":        func(addr string) string { return "d1+http://:token@" + addr },
}

func TestARedirectToAnotherOriginIsRefused(t *testing.T) {
	for name, urlOver := range urlsOver {
		other := serve(t, reply{200, "{}"})
		err := store.Ping(t.Context(), open(t, urlOver(serve(t, reply{307, other.url}).addr), store.Options{}))
		if err == nil || !strings.Contains(err.Error(), "origin is not allowed") {
			t.Errorf("%s: %v", name, err)
		}
		other.saw(t)
	}
}

func TestThrottlingIsRetriedAndARefusalIsNot(t *testing.T) {
	for name, c := range map[string]struct {
		throttled []reply
		refused   reply
		code      string
	}{
		"firestore": {[]reply{{429, ""}, {409, `{"error": {"status": "ABORTED"}}`}},
			reply{403, `[{"error": {"status": "PERMISSION_DENIED", "message": "MARKER"}}]`}, "HTTP 403 PERMISSION_DENIED"},
		"dynamodb": {[]reply{
			{400, `{"__type": "a#ProvisionedThroughputExceededException"}`},
			{400, `{"__type": "a#TransactionCanceledException", "CancellationReasons": [{"Code": "None"}, {"Code": "TransactionConflict"}]}`},
		}, reply{400, `{"__type": "a#ResourceNotFoundException", "message": "MARKER"}`}, "HTTP 400 ResourceNotFoundException"},
		"d1": {[]reply{{503, ""}, {429, ""}}, reply{401, `{"error": "wrong token"}`}, "HTTP 401 wrong token"},
	} {
		service := serve(t, append(c.throttled, reply{200, `{"rows": []}`}, c.refused)...)
		s := open(t, urlsOver[name](service.addr), store.Options{})
		must(t, s.PutBlob(t.Context(), "k", store.Blob{ContentType: "a/b"}, time.Minute))
		if err := store.Ping(t.Context(), s); err == nil || !strings.HasSuffix(err.Error(), c.code) {
			t.Errorf("%s: %v, want %s", name, err, c.code)
		}
		service.saw(t, "a/b", "a/b", "a/b", "!CREATE")
	}
}

func TestD1RefusesRowsOfAnotherShape(t *testing.T) {
	s := open(t, urlsOver["d1"](serve(t, reply{200, `{"rows": [["k"]]}`}).addr), store.Options{})
	_, blobErr := s.GetBlob(t.Context(), "k")
	for _, err := range []error{store.Ping(t.Context(), s), blobErr, s.(store.Scanner).Scan(t.Context(), "", func([]string) error { return nil })} {
		if err == nil || !strings.Contains(err.Error(), "not from shadowd's Worker") {
			t.Errorf("got %v", err)
		}
	}
}

func TestDynamoDBAsksAgainForWhatWasUnprocessed(t *testing.T) {
	const pk = `"pk": {"S": "c#` + hashOfK + `"}`
	service := serve(t,
		reply{200, `{"UnprocessedKeys": {"cache": {"Keys": [{` + pk + `}]}}}`},
		reply{200, `{"Responses": {"cache": [{` + pk + `, "key": {"S": "k"}, "value": {"S": "7"}, "expiresAt": {"N": "9000000000000"}}]}}`},
		reply{200, `{"UnprocessedItems": {"cache": [{"DeleteRequest": {"Key": {` + pk + `}}}]}}`},
		reply{200, `{}`})
	s := open(t, testenv.DynamoDBURL(service.addr), store.Options{})
	if values, err := store.GetMany(t.Context(), s, []string{"ключ", "k"}); err != nil || values[0] != nil || string(values[1]) != "7" {
		t.Errorf("GetMany = %q, %v", values, err)
	}
	must(t, s.(store.Deleter).Delete(t.Context(), "ключ", "k"))
	const other = "1de36a32af798da0c1ac9297603a320ed8fe567cf21c9177112a4ce914ebb8be"
	service.saw(t, "BatchGetItem "+other, `"ConsistentRead":true `+hashOfK+" !"+other, "BatchWriteItem "+other, hashOfK+" !"+other)
}

func TestDynamoDBWritesChunksOfTheTrueSize(t *testing.T) {
	service := serve(t, reply{200, "{}"})
	blob := store.Blob{Bytes: append(make([]byte, 307200), 255), ContentType: "a/b"}
	must(t, open(t, testenv.DynamoDBURL(service.addr), store.Options{}).PutBlob(t.Context(), "k", blob, time.Minute))
	service.saw(t, `TransactWriteItems "chunks":{"N":"2"} {"B":"/w=="}`)
}

func TestAWSCredentials(t *testing.T) {
	useEnvironment := func(t *testing.T, taskRole string) (service *mock, url string) {
		for name, value := range map[string]string{
			"AWS_ACCESS_KEY_ID": "ENVKEY", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": "envsession", "AWS_REGION": "eu-west-2",
			"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "", "AWS_CONTAINER_CREDENTIALS_FULL_URI": taskRole,
		} {
			t.Setenv(name, value)
		}
		service = serve(t, reply{200, "{}"})
		return service, "dynamodb://cache?endpoint=" + service.url
	}
	role := func(key string, lasting time.Duration) reply {
		return reply{200, fmt.Sprintf(`{"AccessKeyId": %q, "SecretAccessKey": "dummy", "Token": "rolesession", "Expiration": %q}`,
			key, time.Now().Add(lasting).UTC().Format(time.RFC3339))}
	}

	t.Run("from the environment", func(t *testing.T) {
		service, url := useEnvironment(t, "")
		must(t, store.Ping(t.Context(), open(t, url, store.Options{})))
		service.saw(t, "Credential=ENVKEY/ /eu-west-2/dynamodb/aws4_request ;x-amz-target, X-Amz-Security-Token:[envsession] !Idempotency")
	})
	t.Run("from the task role, until five minutes before they expire", func(t *testing.T) {
		taskRole := serve(t, role("FIRST", 4*time.Minute), role("SECOND", time.Hour))
		service, url := useEnvironment(t, taskRole.url+"/role")
		s := open(t, url, store.Options{})
		for range 3 {
			must(t, store.Ping(t.Context(), s))
		}
		service.saw(t, "Credential=FIRST/ rolesession", "Credential=SECOND/", "Credential=SECOND/")
		taskRole.saw(t, "/role", "/role")
	})
	t.Run("never from another origin", func(t *testing.T) {
		other := serve(t, role("STRAY", time.Hour))
		service, url := useEnvironment(t, serve(t, reply{307, other.url}).url)
		if store.Ping(t.Context(), open(t, url, store.Options{})) == nil {
			t.Error("Ping succeeded")
		}
		other.saw(t)
		service.saw(t)
	})
	t.Run("refused at once when unusable", func(t *testing.T) {
		_, url := useEnvironment(t, "")
		for name, value := range map[string]string{"AWS_SECRET_ACCESS_KEY": "", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "role"} {
			t.Run(name, func(t *testing.T) {
				t.Setenv(name, value)
				if _, err := stores.Open(url, store.Options{}); err == nil || !strings.Contains(err.Error(), name) {
					t.Errorf("got %v", err)
				}
			})
		}
	})
}
