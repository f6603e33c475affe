package testenv

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// Names that the emulated stores are set up with.
const (
	DynamoDBTable = "cache"
	D1Token       = "d1-write-token"
	D1ReadToken   = "d1-read-token"
)

// Stores has, for each backend, a function that starts an empty one and returns its URL.
var Stores = map[string]func(testing.TB) string{
	"memory":    func(testing.TB) string { return "memory://" },
	"sqlite":    func(t testing.TB) string { return "sqlite://" + filepath.Join(t.TempDir(), "cache.db") },
	"redis":     func(t testing.TB) string { return "redis://" + Redis(t) },
	"firestore": func(t testing.TB) string { return "firestore://demo-project?emulator=" + FirestoreEmulator(t) },
	// Moto refuses chunks of the true size.
	"dynamodb": func(t testing.TB) string { return DynamoDBURL(Moto(t)) + "&chunk_bytes=262144" },
	"d1":       func(t testing.TB) string { return "d1+http://:" + D1Token + "@" + D1Worker(t) },
}

// DynamoDBURL is the store's URL for the emulator at addr, with dummy credentials.
func DynamoDBURL(addr string) string {
	return "dynamodb://dummy:dummy@" + DynamoDBTable + "?region=us-east-1&endpoint=http://" + addr
}

// Moto starts moto's DynamoDB with an empty DynamoDBTable, and returns its address.
func Moto(t testing.TB) string {
	t.Helper()
	port := FreePort(t)
	cmd := exec.Command(Program(t, "moto_server"), "-H", "127.0.0.1", "-p", strconv.Itoa(port))
	cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy")
	Start(t, cmd, Addr(port))
	return withTable(t, Addr(port))
}

// Dynalite is like Moto, but takes chunks of the true size and has no transactions.
func Dynalite(t testing.TB) string {
	t.Helper()
	port := FreePort(t)
	cli := filepath.Join(nodeModule(t, "dynalite"), "cli.js")
	Start(t, exec.Command(Program(t, "node"), cli, "--host", "127.0.0.1", "--port", strconv.Itoa(port), "--createTableMs", "0"), Addr(port))
	return withTable(t, Addr(port))
}

func withTable(t testing.TB, addr string) string {
	t.Helper()
	CallDynamoDB(t, addr, "CreateTable", `{"TableName": "`+DynamoDBTable+`", "BillingMode": "PAY_PER_REQUEST",
		"KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
		"AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}]}`)
	Eventually(t, "the table", func() bool {
		return strings.Contains(CallDynamoDB(t, addr, "DescribeTable", `{"TableName": "`+DynamoDBTable+`"}`), "ACTIVE")
	})
	return addr
}

// CallDynamoDB runs one action on an emulator, which wants a signature but doesn't check it.
func CallDynamoDB(t testing.TB, addr, action, body string) string {
	t.Helper()
	return MustCall(t, http.MethodPost, "http://"+addr, body, http.Header{
		"Content-Type":  {"application/x-amz-json-1.0"},
		"X-Amz-Target":  {"DynamoDB_20120810." + action},
		"X-Amz-Date":    {"20260101T000000Z"},
		"Authorization": {"AWS4-HMAC-SHA256 Credential=dummy/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0"},
	})
}

// MustCall sends one request and returns the body of its 200.
func MustCall(t testing.TB, method, url, body string, header http.Header) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s, %v\n%s", method, url, response.Status, err, reply)
	}
	return string(reply)
}

// D1Worker starts the Worker of deploy/d1 in workerd, on an empty database, and returns its address.
func D1Worker(t testing.TB) string {
	t.Helper()
	nodeModule(t, "miniflare")
	port := FreePort(t)
	cmd := exec.Command(Program(t, "node"), "local.mjs", strconv.Itoa(port))
	cmd.Dir = filepath.Join(repositoryRoot(), "deploy", "d1")
	cmd.Env = append(os.Environ(), "TOKEN="+D1Token, "READ_TOKEN="+D1ReadToken, "TMPDIR="+t.TempDir())
	Start(t, cmd, Addr(port))
	return Addr(port)
}

func nodeModule(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(repositoryRoot(), "node_modules", name)
	if _, err := os.Stat(dir); err != nil {
		Missing(t, name+" (run npm ci)")
	}
	return dir
}

func repositoryRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}
