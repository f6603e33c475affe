package pyjson

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

// Text reads a string. The result shares the scanned text unless it had escapes.
// An unpaired surrogate keeps its code point, so the result may not be valid UTF-8.
func (s *Scanner) Text() []byte {
	body, escaped := s.quoted()
	if escaped {
		return unescape(body)
	}
	return body
}

func (s *Scanner) quoted() (body []byte, escaped bool) {
	if !s.take('"') {
		return nil, false
	}
	text, start := s.text, s.pos
	for i := start; i < len(text); i++ {
		for i+8 < len(text) && isPlain(binary.LittleEndian.Uint64(text[i:])) {
			i += 8
		}
		switch c := text[i]; {
		case c == '"':
			s.pos = i + 1
			return text[start:i], escaped
		case c == '\\' && i+1 < len(text) && strings.IndexByte(escapeLetters, text[i+1]) >= 0:
			escaped = true
			i++
		case c == '\\' && codeUnit(text[i:]) >= 0:
			escaped = true
			i += 5
		case c == '\\' || c < ' ':
			s.pos = i
			s.fail()
			return nil, false
		}
	}
	s.pos = len(text)
	s.fail()
	return nil, false
}

// isPlain reports that none of eight bytes is a quote, a backslash or a control character.
func isPlain(eight uint64) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	quotes, backslashes := eight^(ones*'"'), eight^(ones*'\\')
	return ((quotes-ones)&^quotes|(backslashes-ones)&^backslashes|(eight-ones*' ')&^eight)&highBits == 0
}

// codeUnit reads a leading \uXXXX, or returns -1.
func codeUnit(text []byte) rune {
	var unit [2]byte
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], text[2:6]); err != nil {
		return -1
	}
	return rune(binary.BigEndian.Uint16(unit[:]))
}

func unescape(body []byte) []byte {
	out := make([]byte, 0, len(body))
	for {
		at := bytes.IndexByte(body, '\\')
		if at < 0 {
			return append(out, body...)
		}
		out, body = append(out, body[:at]...), body[at:]
		r := codeUnit(body)
		if r < 0 {
			out, body = append(out, escapedBytes[strings.IndexByte(escapeLetters, body[1])]), body[2:]
			continue
		}
		body = body[6:]
		if !utf16.IsSurrogate(r) {
			out = utf8.AppendRune(out, r)
		} else if pair := utf16.DecodeRune(r, codeUnit(body)); pair != utf8.RuneError {
			out, body = utf8.AppendRune(out, pair), body[6:]
		} else {
			out = append(out, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		}
	}
}
