package mirror

import (
	"hash/crc32"
	"unsafe"
)

// The salts make a sample and a percentage independent. The Python client has
// the same ones, and testdata/sampling.json holds both to them.
const (
	sampleSalt     = 0x9e3779b9
	percentageSalt = 0x7f4a7c15
)

// InSample reports whether id is in a sample of rate, from 0 to 1.
// A larger sample holds every entity of a smaller one.
func InSample(id string, rate float64) bool { return position(id, sampleSalt) < rate }

// InPercentage reports whether id is in a rollout to percent of entities, from 0 to 100.
// A larger percentage holds every entity of a smaller one, whatever the sample.
func InPercentage(id string, percent float64) bool { return position(id, percentageSalt) < percent/100 }

// position places id in [0, 1). CRC-32 is cheap in both languages but linear,
// so MurmurHash3's finalizer spreads it.
func position(id string, salt uint32) float64 {
	// []byte(id) would allocate, since the checksum lets its argument escape.
	h := crc32.ChecksumIEEE(unsafe.Slice(unsafe.StringData(id), len(id))) ^ salt
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return float64(h^h>>16) / (1 << 32)
}
