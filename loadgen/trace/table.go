package trace

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxRowsPerSecond = 1 << 20
)

// row is one line of a trace. Without a time, seconds is NaN.
type row struct {
	access
	repeats int
}

// readTable reads a CacheLib trace, which has a header, or a Twitter trace, which has none.
func readTable(in io.Reader, rate float64, visit func(access) error) error {
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Split(splitLines)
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
			parse = new(splitter).parseTwitter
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

// splitLines also takes a lone CR as the end of a line, as a spreadsheet on a Mac writes it.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	rest := line
	if line == nil {
		rest = data[:max(0, len(data)-1)] // the last byte may begin a CRLF
	}
	if cr := bytes.IndexByte(rest, '\r'); cr >= 0 {
		return cr + 1, data[:cr], nil
	}
	return advance, line, err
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
