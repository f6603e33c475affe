package source

import (
	"errors"
	"math"
	"time"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/projection"
)

// The field numbers of google.firestore.v1 that a reply uses.
const (
	replyFound, replyMissing, replyReadTime          = 1, 2, 4
	documentName, documentFields, documentUpdateTime = 1, 2, 4
	entryKey, entryValue                             = 1, 2
	timestampSeconds, timestampNanos                 = 1, 2
	valueBoolean, valueInteger, valueDouble          = 1, 2, 3
	valueMap, valueArray, valueTimestamp             = 6, 9, 10
	valueNull, valueString                           = 11, 17
)

// reply is a BatchGetDocumentsResponse, decoded straight into the values that a
// projection takes. Going through the generated types costs more than the rest of a verdict.
type reply struct {
	shadow.Document
	name      []byte
	buffer    []byte
	malformed bool
	// maps are emptied and used again for each document, since making them costs the most.
	maps     []map[string]any
	usedMaps int
}

// replyCodec is gRPC's usual codec, except for a reply.
type replyCodec struct{}

func (replyCodec) Name() string { return grpcproto.Name }

func (replyCodec) Marshal(request any) (mem.BufferSlice, error) {
	return encoding.GetCodecV2(grpcproto.Name).Marshal(request)
}

func (replyCodec) Unmarshal(data mem.BufferSlice, into any) error {
	r := into.(*reply)
	*r = reply{buffer: r.buffer[:0], maps: r.maps}
	for _, part := range data {
		r.buffer = append(r.buffer, part.ReadOnlyData()...)
	}
	for m := r.message(r.buffer); m.next(); {
		switch m.number {
		case replyFound:
			r.document(m.bytes)
		case replyMissing:
			r.name = m.bytes
		case replyReadTime:
			r.Read = r.timestamp(m.bytes).UnixMicro()
		}
	}
	if r.malformed || (r.name != nil && r.Read == 0) {
		return errors.New("the reply is malformed")
	}
	return nil
}

func (r *reply) newMap() map[string]any {
	if r.usedMaps++; r.usedMaps > len(r.maps) {
		r.maps = append(r.maps, map[string]any{})
	}
	clear(r.maps[r.usedMaps-1])
	return r.maps[r.usedMaps-1]
}

func (r *reply) document(encoded []byte) {
	r.Exists, r.Fields = true, r.newMap()
	for m := r.message(encoded); m.next(); {
		switch m.number {
		case documentName:
			r.name = m.bytes
		case documentFields:
			r.entry(m.bytes, r.Fields)
		case documentUpdateTime:
			r.Updated = r.timestamp(m.bytes).UnixMicro()
		}
	}
	r.malformed = r.malformed || r.Updated == 0
}

func (r *reply) entry(encoded []byte, into map[string]any) {
	var key, value []byte
	for m := r.message(encoded); m.next(); {
		switch m.number {
		case entryKey:
			key = m.bytes
		case entryValue:
			value = m.bytes
		}
	}
	into[string(key)] = r.value(value)
}

func (r *reply) value(encoded []byte) any {
	m := r.message(encoded)
	m.next()
	switch m.number {
	case valueNull:
		return nil
	case valueBoolean:
		return m.scalar != 0
	case valueInteger:
		return int64(m.scalar)
	case valueDouble:
		return math.Float64frombits(m.scalar)
	case valueString:
		return string(m.bytes)
	case valueTimestamp:
		return r.timestamp(m.bytes)
	case valueArray:
		list := []any{}
		for elements := r.message(m.bytes); elements.next(); {
			list = append(list, r.value(elements.bytes))
		}
		return list
	case valueMap:
		members := r.newMap()
		for entries := r.message(m.bytes); entries.next(); {
			r.entry(entries.bytes, members)
		}
		return members
	}
	return projection.Incomparable{}
}

func (r *reply) timestamp(encoded []byte) time.Time {
	var seconds, nanos int64
	for m := r.message(encoded); m.next(); {
		switch m.number {
		case timestampSeconds:
			seconds = int64(m.scalar)
		case timestampNanos:
			nanos = int64(m.scalar)
		}
	}
	return time.Unix(seconds, nanos).UTC()
}

// message steps through the fields of one protobuf message.
type message struct {
	rest      []byte
	malformed *bool

	number protowire.Number
	scalar uint64
	bytes  []byte
}

func (r *reply) message(encoded []byte) message {
	return message{rest: encoded, malformed: &r.malformed}
}

func (m *message) next() bool {
	if len(m.rest) == 0 {
		return false
	}
	number, kind, length := protowire.ConsumeTag(m.rest)
	if length > 0 {
		m.number, m.rest, m.scalar, m.bytes = number, m.rest[length:], 0, nil
		switch kind {
		case protowire.BytesType:
			m.bytes, length = protowire.ConsumeBytes(m.rest)
		case protowire.VarintType:
			m.scalar, length = protowire.ConsumeVarint(m.rest)
		case protowire.Fixed64Type:
			m.scalar, length = protowire.ConsumeFixed64(m.rest)
		default:
			length = protowire.ConsumeFieldValue(number, kind, m.rest)
		}
	}
	if length < 0 {
		*m.malformed = true
		return false
	}
	m.rest = m.rest[length:]
	return true
}
