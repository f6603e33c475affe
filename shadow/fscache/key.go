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
	key := append(make([]byte, 0, 128), KeyPrefix...)
	key = append(strconv.AppendInt(key, int64(globalVersion), 10), ':')
	key = append(append(key, namespace...), ":v"...)
	key = append(strconv.AppendInt(key, int64(policyVersion), 10), ":b64:"...)
	return string(base64.RawURLEncoding.AppendEncode(key, []byte(id)))
}

// ParseKey reverses Key. It refuses any other spelling, since the app would never read it.
func ParseKey(key string) (KeyParts, error) {
	fields := strings.SplitN(strings.TrimPrefix(key, KeyPrefix), ":", 5)
	if len(fields) != 5 {
		return KeyParts{}, errKey
	}
	// A field that doesn't parse fails the comparison below.
	global, _ := strconv.Atoi(fields[0])
	policy, _ := strconv.Atoi(strings.TrimPrefix(fields[2], "v"))
	id, _ := base64.RawURLEncoding.DecodeString(fields[4])
	parts := KeyParts{global, fields[1], policy, string(id)}
	if !utf8.Valid(id) || Key(global, parts.Namespace, policy, parts.ID) != key {
		return KeyParts{}, errKey
	}
	return parts, nil
}
