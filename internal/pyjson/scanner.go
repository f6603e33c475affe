// Package pyjson scans JSON as Python writes it. Unlike the standard, that has
// bare NaN and Infinity, integers of any size, and unpaired surrogates.
package pyjson

import (
	"errors"
	"fmt"
)

// The object {TagKey: TagDatetime, TagISOKey: "..."} is how the app's cache writes a timestamp.
const (
	TagKey      = "__firestore_cache_type__"
	TagDatetime = "datetime"
	TagISOKey   = "iso"
)

// MaxDepth is the deepest nesting that a Scanner reads. Firestore stops at 20.
const MaxDepth = 64

// Kind is the type of the next value.
type Kind uint8

// The kinds. Number includes NaN and the infinities.
const (
	Invalid Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

var errTooDeep = fmt.Errorf("JSON is nested more than %d levels deep", MaxDepth)

// Scanner reads one value without allocating. After an error it yields zero
// values, so callers check once, with End. Its errors never quote the text.
type Scanner struct {
	text   []byte
	pos    int
	depth  int
	opened bool // no comma comes before the next member
	err    error
}

// Scan starts at the beginning of text.
func Scan(text []byte) Scanner { return Scanner{text: text} }

// End returns the first error, or one for text that follows the value.
func (s *Scanner) End() error {
	if s.next(); s.pos < len(s.text) {
		s.fail()
	}
	return s.err
}

func (s *Scanner) fail() {
	switch {
	case s.err != nil:
	case s.pos >= len(s.text):
		s.err = errors.New("JSON ends too soon")
	default:
		s.err = fmt.Errorf("invalid JSON at byte %d", s.pos+1)
	}
	s.pos = len(s.text)
}

// next skips white space and returns the byte after it, or 0 at the end.
func (s *Scanner) next() byte {
	for ; s.pos < len(s.text); s.pos++ {
		if c := s.text[s.pos]; c > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
			return c
		}
	}
	return 0
}

// Peek names the next value without reading it.
func (s *Scanner) Peek() Kind {
	switch s.next() {
	case '"':
		return String
	case '{':
		return Object
	case '[':
		return Array
	case 'n':
		return Null
	case 't', 'f':
		return Bool
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 'N', 'I':
		return Number
	}
	return Invalid
}

// Open enters the object or array that Peek has announced.
func (s *Scanner) Open() {
	s.pos++
	s.opened = true
	if s.depth++; s.depth > MaxDepth {
		s.err = errTooDeep
		s.fail()
	}
}

// Element moves to the next value of an array, and reports false at its end.
func (s *Scanner) Element() bool { return s.more(']') }

// Member moves to the next value of an object and returns its name, or false at the end.
func (s *Scanner) Member() (name []byte, ok bool) {
	if !s.more('}') {
		return nil, false
	}
	name = s.Text()
	return name, s.take(':')
}

func (s *Scanner) more(closer byte) bool {
	first := s.opened
	s.opened = false
	if s.next() == closer {
		s.pos++
		s.depth--
		return false
	}
	return s.err == nil && (first || s.take(','))
}

func (s *Scanner) take(c byte) bool {
	if s.next() != c {
		s.fail()
		return false
	}
	s.pos++
	return true
}

func (s *Scanner) word(word string) bool {
	if end := s.pos + len(word); end <= len(s.text) && string(s.text[s.pos:end]) == word {
		s.pos = end
		return true
	}
	return false
}

// Raw checks the next value and returns its text.
func (s *Scanner) Raw() []byte {
	kind := s.Peek()
	start := s.pos
	switch kind {
	case String:
		s.quoted()
	case Number:
		s.number()
	case Array:
		for s.Open(); s.Element(); {
			s.Raw()
		}
	case Object:
		for s.Open(); s.more('}'); {
			s.quoted()
			s.take(':')
			s.Raw()
		}
	default:
		if !s.word("null") && !s.word("true") && !s.word("false") {
			s.fail()
		}
	}
	if s.err != nil {
		return nil
	}
	return s.text[start:s.pos]
}

func (s *Scanner) number() {
	if s.text[s.pos] == 'N' && s.word("NaN") {
		return
	}
	s.skip('-')
	if s.pos < len(s.text) && s.text[s.pos] == 'I' && s.word("Infinity") {
		return
	}
	if !s.skip('0') {
		s.digits()
	}
	if s.skip('.') {
		s.digits()
	}
	if s.skip('e') || s.skip('E') {
		_ = s.skip('+') || s.skip('-')
		s.digits()
	}
}

func (s *Scanner) skip(c byte) bool {
	found := s.pos < len(s.text) && s.text[s.pos] == c
	if found {
		s.pos++
	}
	return found
}

func (s *Scanner) digits() {
	end := s.pos
	for end < len(s.text) && s.text[end]-'0' <= 9 {
		end++
	}
	if end == s.pos {
		s.fail()
		return
	}
	s.pos = end
}

// isInteger reports whether Python reads the text of a number as an int.
func isInteger(number []byte) bool {
	for _, c := range number {
		if c-'0' > 9 && c != '-' {
			return false
		}
	}
	return true
}

// Offset is how far the scanner has read.
func (s *Scanner) Offset() int { return s.pos }
