package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

const (
	maxRepeats     = 1_000_000
	twitterColumns = 7
)

// header holds the places of a CacheLib trace's columns, or -1.
type header struct {
	splitter
	columns, key, op, size, time, count, hits int
}

// splitter uses the memory of one row's fields for the next.
type splitter struct{ fields []string }

func (s *splitter) atCommas(line string) []string {
	s.fields = slices.AppendSeq(s.fields[:0], strings.SplitSeq(line, ","))
	return s.fields
}

func (s *splitter) asCSV(line string) (fields []string, err error) {
	if !strings.Contains(line, `"`) {
		fields = s.atCommas(line)
	} else if fields, err = csv.NewReader(strings.NewReader(line)).Read(); err != nil {
		return nil, errors.New("a quote is misplaced, or never closed")
	}
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
	}
	return fields, nil
}

func parseHeader(line string) (*header, error) {
	names, _ := new(splitter).asCSV(strings.ToLower(line))
	for i, name := range names {
		names[i] = strings.Join(strings.Fields(name), "_")
	}
	place := func(name string) int { return slices.Index(names, name) }
	h := &header{splitter{}, len(names), place("key"), place("op"), place("size"), place("op_time"), place("op_count"), place("cache_hits")}
	if min(h.key, h.op, h.size) < 0 {
		return nil, errors.New("this is not a shadowd recording, a Twitter row, or a CacheLib header with key, op and size between commas")
	}
	return h, nil
}

var (
	cacheLibActions = map[string]action{"GET": hit, "GET_LEASE": hit, "SET": set, "SET_LEASE": set, "DELETE": remove}
	twitterActions  = map[string]action{
		"get": hit, "gets": hit, "set": set, "add": set,
		// These change a value that exists, so they are never fills.
		"replace": remove, "cas": remove, "append": remove, "prepend": remove, "incr": remove, "decr": remove, "delete": remove,
	}
)

func (h *header) parse(line string) (row, error) {
	fields, err := h.asCSV(line)
	if err != nil {
		return row{}, err
	} else if len(fields) != h.columns {
		return row{}, fmt.Errorf("the row has %d columns, and the header %d", len(fields), h.columns)
	}
	var n numbers
	optional := func(name string, place int, most, absent float64) float64 {
		if place < 0 {
			return absent
		}
		return n.parse(name, fields[place], most)
	}
	r := row{repeats: int(optional("op_count", h.count, maxRepeats, 1))}
	r.seconds, r.size = optional("op_time", h.time, math.MaxFloat64, math.NaN()), int(n.parse("size", fields[h.size], math.MaxInt32))
	var known bool
	if r.action, known = cacheLibActions[strings.ToUpper(fields[h.op])]; !known {
		return r, fmt.Errorf("op is %.20q; it must be GET, GET_LEASE, SET, SET_LEASE or DELETE", fields[h.op])
	}
	if r.action == hit && optional("cache_hits", h.hits, math.MaxFloat64, float64(r.size)) == 0 {
		r.action = miss
	}
	return r.withKey(fields[h.key], n.err)
}

// parseTwitter counts the columns after the key from the end, since a key can hold commas.
func (s *splitter) parseTwitter(line string) (row, error) {
	fields := s.atCommas(line)
	if len(fields) < twitterColumns {
		return row{}, fmt.Errorf("the row has %d columns; Twitter's are timestamp, key, key size, value size, client, operation and TTL, and CacheLib's need a header", len(fields))
	}
	afterKey := len(fields) - twitterColumns + 2
	size, operation := fields[afterKey+1], strings.TrimSpace(fields[afterKey+3])
	var n numbers
	r := row{repeats: 1}
	r.seconds, r.size = n.parse("the timestamp", fields[0], math.MaxFloat64), int(n.parse("the value size", size, math.MaxInt32))
	var known bool
	if r.action, known = twitterActions[strings.ToLower(operation)]; !known {
		return r, fmt.Errorf("%.20q is not an operation of a Twitter trace, such as get, set or delete; a CacheLib trace needs its header", operation)
	}
	if r.action == hit && r.size == 0 {
		r.action = miss
	}
	return r.withKey(strings.Join(fields[1:afterKey], ","), n.err)
}

func (r row) withKey(key string, err error) (row, error) {
	if r.key = xxhash.Sum64String(key); key == "" {
		return r, errors.New("the key is empty")
	}
	return r, err
}

// numbers parses a row's numbers, and keeps the first error.
type numbers struct{ err error }

func (n *numbers) parse(name, text string, most float64) float64 {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case n.err != nil:
	case err != nil || !(number >= 0):
		n.err = fmt.Errorf("%s is %.20q; it must be a number from 0", name, text)
	case number > most:
		n.err = fmt.Errorf("%s is over the limit of %.10g", name, most)
	}
	return number
}
