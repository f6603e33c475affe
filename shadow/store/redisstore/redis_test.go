package redisstore_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) *redisstore.Store {
	s, err := redisstore.Open(url, store.Options{})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func awaitWrite(t *testing.T, s store.Store) {
	t.Helper()
	testenv.Eventually(t, "a write to succeed", func() bool { return s.Set(t.Context(), "k", []byte("1"), time.Hour) == nil })
}

func TestTheAppsEntriesAreKeptVerbatim(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"redis://" + testenv.Redis(t), "redis+cluster://" + testenv.RedisCluster(t)[0]} {
		ctx, s := t.Context(), open(t, url)
		client, err := redisstore.Dial(url)
		must(t, err)
		defer client.Close()
		long, text := strings.Repeat("k", 2100), `{"payload": NaN`
		must(t, errors.Join(s.Set(ctx, long, []byte(text), time.Hour), client.Set(ctx, "empty", "", 0).Err(), client.LPush(ctx, "list", 1).Err()))
		if ttl := client.TTL(ctx, long).Val(); client.Get(ctx, long).Val() != text || ttl <= 0 || ttl > time.Hour {
			t.Errorf("%s: the entry is not stored as given", url)
		}
		got, err := s.GetMany(ctx, []string{"list", long, "absent", "empty"})
		if err != nil || got[0] != nil || string(got[1]) != text || got[2] != nil || got[3] == nil {
			t.Errorf("%s: GetMany = %q, %v", url, got, err)
		}
		if swapped, err := s.CompareAndSwap(ctx, "list", nil, []byte("1"), time.Hour); !swapped {
			t.Errorf("%s: a key of another type was not replaced: %v", url, err)
		}
	}
}

func TestAuth(t *testing.T) {
	t.Parallel()
	addr := testenv.Redis(t, "--requirepass", "p@ss/word", "--user", "app", "on", ">other", "~*", "+@all")
	must(t, store.Ping(t.Context(), open(t, "redis://:p%40ss%2Fword@"+addr+"/3")))
	must(t, store.Ping(t.Context(), open(t, "redis://app:other@"+addr)))
	if err := store.Ping(t.Context(), open(t, "redis://:SECRET@"+addr)); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // its certificate is good for 127.0.0.1
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	port := testenv.FreePort(t)
	testenv.RedisOn(t, port, "--port", "0", "--tls-port", strconv.Itoa(port), "--tls-auth-clients", "no", "--tls-cert-file", certFile, "--tls-key-file", keyFile)

	awaitWrite(t, open(t, "rediss://"+testenv.Addr(port)+"?ca_file="+certFile))
	if store.Ping(t.Context(), open(t, "rediss://"+testenv.Addr(port))) == nil {
		t.Error("an unknown authority was trusted")
	}
}

func TestSentinelFollowsAFailover(t *testing.T) {
	t.Parallel()
	masterPort, sentinelPort := testenv.FreePort(t), testenv.FreePort(t)
	master := testenv.RedisOn(t, masterPort, "--requirepass", "secret", "--repl-diskless-sync-delay", "0")
	replica, err := redisstore.Dial("redis://:secret@" + testenv.Redis(t,
		"--requirepass", "secret", "--masterauth", "secret", "--replicaof", "127.0.0.1", strconv.Itoa(masterPort)))
	must(t, err)
	defer replica.Close()
	testenv.Eventually(t, "replication", func() bool { return strings.Contains(replica.Info(t.Context()).Val(), "master_link_status:up") })

	config := filepath.Join(t.TempDir(), "sentinel.conf")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `bind 127.0.0.1
port %d
sentinel monitor main 127.0.0.1 %d 1
sentinel auth-pass main secret
sentinel down-after-milliseconds main 1000
sentinel failover-timeout main 2000
`, sentinelPort, masterPort), 0o600))
	sentinel := testenv.Start(t, exec.Command(testenv.Program(t, "redis-server"), config, "--sentinel"), testenv.Addr(sentinelPort))
	testenv.Eventually(t, "the replica to be known", func() bool { return strings.Contains(sentinel.Output(), "+slave") })

	s := open(t, "redis+sentinel://"+testenv.Addr(sentinelPort)+"?master_name=main&password=secret")
	awaitWrite(t, s)
	master.Stop(syscall.SIGKILL)
	awaitWrite(t, s)
}

func TestRecoversFromARedisThatIsDownOrHanging(t *testing.T) {
	t.Parallel()
	port := testenv.FreePort(t)
	url := "redis://" + testenv.Addr(port)
	s, patient := open(t, url), open(t, url+"?read_timeout=1h")
	if store.Ping(t.Context(), s) == nil {
		t.Fatal("Ping succeeded with no Redis")
	}
	server := testenv.RedisOn(t, port)
	awaitWrite(t, s)
	awaitWrite(t, patient)

	server.Signal(syscall.SIGSTOP)
	testenv.Eventually(t, "a read to give up by itself", func() bool { return store.Ping(t.Context(), s) != nil })
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := patient.GetMany(ctx, []string{"k"}); err == nil {
		t.Error("a hanging Redis answered")
	}
	server.Signal(syscall.SIGCONT)
	awaitWrite(t, s)
}
