package testenv

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// Redis starts an empty redis-server and returns its address.
func Redis(t testing.TB, args ...string) string {
	t.Helper()
	port := FreePort(t)
	RedisOn(t, port, args...)
	return Addr(port)
}

// RedisOn starts redis-server on port, for tests that pause or restart it. Later args win.
func RedisOn(t testing.TB, port int, args ...string) *Process {
	t.Helper()
	base := []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--save", "", "--dir", t.TempDir()}
	return Start(t, exec.Command(Program(t, "redis-server"), append(base, args...)...), Addr(port))
}

// FirestoreEmulator starts Google's emulator and returns its address, for both gRPC and REST.
// FIRESTORE_EMULATOR_JAR names the jar where Debian's package does not hold it.
func FirestoreEmulator(t testing.TB) string {
	t.Helper()
	java, jar := Program(t, "java"), emulatorJar()
	if jar == "" {
		Missing(t, "the Firestore emulator (set FIRESTORE_EMULATOR_JAR)")
	}
	port := FreePort(t)
	Start(t, exec.Command(java, "-Xmx512m", "-XX:TieredStopAtLevel=1", "-Duser.language=en", "-cp", jar,
		"com.google.cloud.datastore.emulator.firestore.CloudFirestore",
		"--host=127.0.0.1", "--port="+strconv.Itoa(port)), Addr(port))
	return Addr(port)
}

func emulatorJar() string {
	if jar := os.Getenv("FIRESTORE_EMULATOR_JAR"); jar != "" {
		return jar
	}
	files, _ := exec.Command("dpkg", "-L", "google-cloud-cli-firestore-emulator").Output()
	for file := range strings.FieldsSeq(string(files)) {
		if strings.HasSuffix(file, ".jar") {
			return file
		}
	}
	return ""
}
