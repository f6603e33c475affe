package fscache

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// KeyPrefix begins every key of the cache.
const KeyPrefix = "fs:v"

// usualKeyBytes is room enough to build most keys on the stack.
const usualKeyBytes = 128

var errKey = errors.New("the key is not fs:v{global}:{namespace}:v{policy}:b64:{id}")

// KeyParts is what a key names.
type KeyParts struct {
	GlobalVersion int
	Namespace     string
	PolicyVersion int
	ID            string
}

// Key is fs:v{global}:{namespace}:v{policy}:b64:{id}, with the id in unpadded base64url.
func Key(globalVersion int, namespace string, policyVersion int, id string) string {
	return string(appendKey(make([]byte, 0, usualKeyBytes), globalVersion, namespace, policyVersion, []byte(id)))
}

func appendKey(key []byte, globalVersion int, namespace string, policyVersion int, id []byte) []byte {
	key = append(strconv.AppendInt(append(key, KeyPrefix...), int64(globalVersion), 10), ':')
	key = append(append(key, namespace...), ":v"...)
	key = append(strconv.AppendInt(key, int64(policyVersion), 10), ":b64:"...)
	return base64.RawURLEncoding.AppendEncode(key, id)
}

// ParseKey reverses Key. It refuses any other spelling, since the app would never read it.
func ParseKey(key string) (KeyParts, error) {
	// A field that is missing or doesn't parse fails the comparison below.
	globalText, rest, _ := strings.Cut(strings.TrimPrefix(key, KeyPrefix), ":")
	namespace, rest, _ := strings.Cut(rest, ":")
	policyText, encoded, _ := strings.Cut(strings.TrimPrefix(rest, "v"), ":b64:")
	global, _ := strconv.Atoi(globalText)
	policy, _ := strconv.Atoi(policyText)
	id, _ := base64.RawURLEncoding.AppendDecode(make([]byte, 0, usualKeyBytes), []byte(encoded))
	if !utf8.Valid(id) || string(appendKey(make([]byte, 0, usualKeyBytes), global, namespace, policy, id)) != key {
		return KeyParts{}, errKey
	}
	return KeyParts{global, namespace, policy, string(id)}, nil
}
