// Package secret digests and seals users' ids and values, so that nothing that shadowd shows or stores can be read without SHADOWD_SECRET.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"sync"
)

// Variable is the environment variable that holds the secret.
const Variable = "SHADOWD_SECRET"

const minLength = 16

// Key is derived from the secret, and is safe for concurrent use.
type Key struct {
	digesters sync.Pool
	sealer    cipher.AEAD
}

type digester struct {
	mac    hash.Hash
	buffer []byte
}

// New derives a Key.
func New(secret string) (*Key, error) {
	if len(secret) < minLength {
		return nil, fmt.Errorf("set %s to at least %d characters, as with `export %[1]s=$(openssl rand -hex 32)`, and keep it: it seals the ids in findings", Variable, minLength)
	}
	keys, err := hkdf.Key(sha256.New, []byte(secret), nil, "shadowd 1", 64)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(keys[:32])
	if err != nil {
		return nil, err
	}
	key := new(Key)
	key.digesters.New = func() any { return &digester{mac: hmac.New(sha256.New, keys[32:])} }
	key.sealer, err = cipher.NewGCMWithRandomNonce(block)
	return key, err
}

// Random returns a Key that lasts as long as the process.
func Random() *Key {
	key, err := New(rand.Text())
	if err != nil {
		panic(err) // the text is long enough
	}
	return key
}

// Digest is a keyed hash, safe to show.
type Digest [16]byte

// String is the short form that findings show.
func (d Digest) String() string { return hex.EncodeToString(d[:8]) }

// Uint64 spreads digests evenly.
func (d Digest) Uint64() uint64 { return binary.BigEndian.Uint64(d[8:]) }

// Digest hashes parts, keeping their boundaries.
func (k *Key) Digest(parts ...string) Digest {
	d := k.digesters.Get().(*digester)
	defer k.digesters.Put(d)
	d.buffer = d.buffer[:0]
	for _, part := range parts {
		d.buffer = append(binary.AppendUvarint(d.buffer, uint64(len(part))), part...)
	}
	d.mac.Reset()
	d.mac.Write(d.buffer)
	d.buffer = d.mac.Sum(d.buffer[:0])
	return Digest(d.buffer)
}

// Seal encrypts and authenticates plain.
func (k *Key) Seal(plain []byte) []byte { return k.sealer.Seal(nil, nil, plain, nil) }

// ErrOtherSecret means that something was sealed with another secret, or was damaged.
var ErrOtherSecret = errors.New("it was sealed with another " + Variable)

// Open undoes Seal.
func (k *Key) Open(sealed []byte) ([]byte, error) {
	plain, err := k.sealer.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, ErrOtherSecret
	}
	return plain, nil
}

// SealID seals an id as text.
func (k *Key) SealID(id string) string {
	return base64.RawURLEncoding.EncodeToString(k.Seal([]byte(id)))
}

// OpenID undoes SealID.
func (k *Key) OpenID(sealed string) (string, error) {
	raw, err := base64.RawURLEncoding.DecodeString(sealed)
	if err == nil {
		raw, err = k.Open(raw)
	}
	return string(raw), err
}
