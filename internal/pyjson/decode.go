package pyjson

import (
	"math/big"
	"strconv"
	"time"
)

// Decode reads text into nil, bool, int64, *big.Int, float64, string,
// time.Time, []any and map[string]any.
func Decode(text []byte) (any, error) {
	s := Scan(text)
	value := s.value()
	return value, s.End()
}

func (s *Scanner) value() any {
	switch s.Peek() {
	case String:
		return string(s.Text())
	case Number:
		return ParseNumber(s.Raw())
	case Bool:
		return string(s.Raw()) == "true"
	case Array:
		list := []any{}
		for s.Open(); s.Element(); {
			list = append(list, s.value())
		}
		return list
	case Object:
		members := map[string]any{}
		s.Open()
		for name, ok := s.Member(); ok; name, ok = s.Member() {
			members[string(name)] = s.value()
		}
		if iso, _ := members[TagISOKey].(string); members[TagKey] == TagDatetime {
			if instant, err := time.Parse(time.RFC3339Nano, iso); err == nil {
				return instant
			}
		}
		return members
	}
	s.Raw()
	return nil
}

// Python refuses longer integers, and converting them takes quadratic time.
const maxIntegerDigits = 4300

// ParseNumber reads a scanned number as Python does: an int64 or *big.Int, or else a float64.
func ParseNumber(number []byte) any {
	if isInteger(number) && len(number) <= maxIntegerDigits {
		if small, err := strconv.ParseInt(string(number), 10, 64); err == nil {
			return small
		}
		if large, ok := new(big.Int).SetString(string(number), 10); ok {
			return large
		}
	}
	float, _ := strconv.ParseFloat(string(number), 64) // out of range is an infinity, as in Python
	return float
}
