package projection

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/shadowd/shadowd/internal/pyjson"
)

// Digest is the one definition of equality: two values are equal when their
// digests are. Map order doesn't matter, numbers compare by exact value, and
// timestamps as instants, to the microsecond. A digest can give its value away,
// so it must not leave the process.
type Digest [16]byte

// Comparable is false for what the cache can't hold: bytes, references, geo
// points, and timestamps without an offset.
func (d Digest) Comparable() bool { return d != Digest{} }

// DigestOf digests a value made of the types that Project returns.
func DigestOf(value any) Digest {
	c := canonicals.Get().(*canonical)
	c.value(value)
	return c.finish()
}

// DigestJSON digests a value in the cache's JSON encoding.
func DigestJSON(text []byte) (Digest, error) {
	s := pyjson.Scan(text)
	return DigestNext(&s), s.End()
}

// DigestNext digests the next value of s.
func DigestNext(s *pyjson.Scanner) Digest {
	c := canonicals.Get().(*canonical)
	c.scanned(s)
	return c.finish()
}

// canonical writes equal values as equal bytes.
type canonical struct {
	out          []byte
	members      []member // of every object still open
	incomparable bool
}

// member locates one name and its value in out.
type member struct{ start, name, value, end int }

var canonicals = sync.Pool{New: func() any { return new(canonical) }}

func (c *canonical) finish() (digest Digest) {
	if !c.incomparable {
		digest = digestBytes(c.out)
	}
	c.out, c.incomparable = c.out[:0], false
	canonicals.Put(c)
	return digest
}

// digestBytes lets a short value, such as a flag or a language, stand for itself. The last byte tells it from a hash.
func digestBytes(canonical []byte) (digest Digest) {
	const last, hashed = len(digest) - 1, 0x80
	if len(canonical) <= last {
		copy(digest[:], canonical)
		digest[last] = byte(len(canonical))
		return digest
	}
	sum := sha256.Sum256(canonical)
	sum[last] |= hashed
	return Digest(sum[:])
}

func (c *canonical) scanned(s *pyjson.Scanner) {
	switch s.Peek() {
	case pyjson.String:
		c.out = appendText(c.out, s.Text())
	case pyjson.Number:
		c.value(pyjson.ParseNumber(s.Raw()))
	case pyjson.Array:
		c.out = append(c.out, '[')
		for s.Open(); s.Element(); {
			c.scanned(s)
		}
		c.out = append(c.out, ']')
	case pyjson.Object:
		start, first := c.openObject()
		s.Open()
		for name, ok := s.Member(); ok; name, ok = s.Member() {
			m := openMember(c, name)
			c.scanned(s)
			c.closeMember(m)
		}
		c.closeObject(start, first)
	default:
		c.out = append(c.out, s.Raw()...)
	}
}

func (c *canonical) value(value any) {
	switch v := value.(type) {
	case nil:
		c.out = append(c.out, "null"...)
	case bool:
		c.out = strconv.AppendBool(c.out, v)
	case string:
		c.out = appendText(c.out, v)
	case int64:
		c.out = append(strconv.AppendInt(c.out, v, 10), ';')
	case *big.Int:
		c.out = append(v.Append(c.out, 10), ';')
	case float64:
		c.float(v)
	case time.Time:
		c.out = binary.LittleEndian.AppendUint64(append(c.out, '@'), uint64(v.UnixMicro()))
	case []any:
		c.out = append(c.out, '[')
		for _, element := range v {
			c.value(element)
		}
		c.out = append(c.out, ']')
	case map[string]any:
		start, first := c.openObject()
		for name, element := range v {
			m := openMember(c, name)
			c.value(element)
			c.closeMember(m)
		}
		c.closeObject(start, first)
	default:
		c.incomparable = true
	}
}

func (c *canonical) float(f float64) {
	switch {
	case math.IsNaN(f): // a cached NaN is a faithful copy of a NaN
		c.out = append(c.out, 'N')
	case f != math.Trunc(f) || math.IsInf(f, 0):
		c.out = binary.LittleEndian.AppendUint64(append(c.out, '.'), math.Float64bits(f))
	case math.Abs(f) < math.MaxInt64:
		c.value(int64(f))
	default:
		c.out = append(strconv.AppendFloat(c.out, f, 'f', 0, 64), ';')
	}
}

func appendText[T string | []byte](out []byte, text T) []byte {
	return append(binary.AppendUvarint(append(out, '"'), uint64(len(text))), text...)
}

func (c *canonical) openObject() (start, firstMember int) {
	c.out = append(c.out, '{')
	return len(c.out), len(c.members)
}

func openMember[T string | []byte](c *canonical, name T) member {
	start := len(c.out)
	c.out = appendText(c.out, name)
	return member{start: start, name: len(c.out) - len(name), value: len(c.out)}
}

func (c *canonical) closeMember(m member) {
	m.end = len(c.out)
	c.members = append(c.members, m)
}

func (c *canonical) name(m member) []byte { return c.out[m.name:m.value] }

// closeObject sorts the members by name. Of a repeated name the last counts, as in Python.
func (c *canonical) closeObject(start, firstMember int) {
	members := c.members[firstMember:]
	c.members = c.members[:firstMember]
	if string(c.text(members, pyjson.TagKey)) == pyjson.TagDatetime {
		instant, err := time.Parse(time.RFC3339Nano, string(c.text(members, pyjson.TagISOKey)))
		c.incomparable = c.incomparable || err != nil
		c.out = c.out[:start-1]
		c.value(instant)
		return
	}
	slices.SortFunc(members, func(a, b member) int {
		if order := bytes.Compare(c.name(a), c.name(b)); order != 0 {
			return order
		}
		return a.start - b.start
	})
	sorted := len(c.out)
	for i, m := range members {
		if i+1 == len(members) || !bytes.Equal(c.name(m), c.name(members[i+1])) {
			c.out = append(c.out, c.out[m.start:m.end]...)
		}
	}
	c.out = append(append(c.out[:start], c.out[sorted:]...), '}')
}

// text returns the string that members hold under name.
func (c *canonical) text(members []member, name string) []byte {
	for _, m := range members {
		if string(c.name(m)) == name && m.end > m.value && c.out[m.value] == '"' {
			_, width := binary.Uvarint(c.out[m.value+1:])
			return c.out[m.value+1+width : m.end]
		}
	}
	return nil
}
