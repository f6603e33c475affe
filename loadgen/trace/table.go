package trace

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxRepeats       = 1_000_000
	maxRowsPerSecond = 1 << 20
	twitterColumns   = 7
)

// row is one line of a trace. Without a time, seconds is NaN.
type row struct {
	access
	repeats int
}

// readTable reads a CacheLib trace, which has a header, or a Twitter trace, which has none.
func readTable(in io.Reader, rate float64, visit func(access) error) error {
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	var parse func(line string) (row, error)
	clock := spreader{rate: rate, visit: visit}
	for number := 1; ; number++ {
		if !lines.Scan() {
			if err := lines.Err(); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
			return clock.flush()
		}
		line := strings.TrimSpace(lines.Text())
		if strings.Trim(line, ", ") == "" {
			continue
		}
		if parse == nil && (line[0] < '0' || line[0] > '9') {
			header, err := parseHeader(line)
			if err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
			parse = header.parse
			continue
		} else if parse == nil {
			parse = parseTwitter
		}
		r, err := parse(line)
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if err := clock.add(r); err != nil {
			return err
		}
	}
}

// spreader spaces rows out. A trace's times are whole seconds, which would otherwise replay as one burst a second.
type spreader struct {
	rate  float64 // for rows without a time
	visit func(access) error

	rows    []row
	total   int
	untimed float64
}

func (s *spreader) add(r row) error {
	if len(s.rows) > 0 && (r.seconds > s.rows[0].seconds || math.IsNaN(r.seconds) || len(s.rows) == maxRowsPerSecond) {
		if err := s.flush(); err != nil {
			return err
		}
	}
	s.rows, s.total = append(s.rows, r), s.total+r.repeats
	return nil
}

func (s *spreader) flush() error {
	done := 0
	for _, r := range s.rows {
		for range r.repeats {
			a := r.access
			if second := s.rows[0].seconds; math.IsNaN(second) {
				a.seconds, s.untimed = s.untimed/s.rate, s.untimed+1
			} else if second == math.Trunc(second) {
				a.seconds = second + float64(done)/float64(s.total)
			}
			done++
			if err := s.visit(a); err != nil {
				return err
			}
		}
	}
	s.rows, s.total = s.rows[:0], 0
	return nil
}

// header holds the places of a CacheLib trace's columns, or -1.
type header struct{ columns, key, op, size, time, count, hits int }

func splitFields(line string) (fields []string, err error) {
	if !strings.Contains(line, `"`) {
		fields = strings.Split(line, ",")
	} else if fields, err = csv.NewReader(strings.NewReader(line)).Read(); err != nil {
		return nil, errors.New("a quote is misplaced, or never closed")
	}
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
	}
	return fields, nil
}

func parseHeader(line string) (*header, error) {
	names, _ := splitFields(strings.ToLower(line))
	for i, name := range names {
		names[i] = strings.Join(strings.Fields(name), "_")
	}
	place := func(name string) int { return slices.Index(names, name) }
	h := &header{len(names), place("key"), place("op"), place("size"), place("op_time"), place("op_count"), place("cache_hits")}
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
	fields, err := splitFields(line)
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
func parseTwitter(line string) (row, error) {
	fields := strings.Split(line, ",")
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
