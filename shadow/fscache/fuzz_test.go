package fscache_test

import (
	"bytes"
	"testing"

	"github.com/shadowd/shadowd/shadow/fscache"
)

func FuzzParseKey(f *testing.F) {
	for _, seed := range []string{"fs:v1:user_language:v1:b64:dWlkXzEyMw", "fs:v01:a:v1:b64:", "fs:v1:a:v1:b64:dQ==", "fs:v1:a:b:v2:b64:dR", "fs:v-1::v:b64:\n", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, key string) {
		// An audit reads the key that it builds from the parts, so only that very key may parse.
		if parts, err := fscache.ParseKey(key); err == nil && fscache.Key(parts.GlobalVersion, parts.Namespace, parts.PolicyVersion, parts.ID) != key {
			t.Errorf("parsed to %+v", parts)
		}
	})
}

func FuzzParseEnvelope(f *testing.F) {
	for _, seed := range []string{
		`{"v": 1, "kind": "value", "created_at": 1781460000.123, "fresh_until": 1781460120.123, "payload": {"a": [NaN]}}`,
		`{"payload": null, "fresh_until": 1e999, "v": 1.0}`, `{"v": "1", "fresh_until": -5, "payload": 1}`, `{"v": 1`, `[]`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		envelope, err := fscache.ParseEnvelope(text)
		if err != nil {
			return
		}
		again, err := fscache.ParseEnvelope(envelope.Encode())
		if err != nil || again.Version != envelope.Version || !bytes.Equal(again.Payload, envelope.Payload) {
			t.Errorf("%+v came back as %+v, %v", envelope, again, err)
		}
	})
}
