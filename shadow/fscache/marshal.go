package fscache

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/shadowd/shadowd/internal/pyjson"
)

// The JSON library refuses Python's words for non-finite numbers, so they pass
// through it as numbers that no float64 prints as.
const (
	nanStandIn      = "0e999"
	infinityStandIn = "1e999"
)

var (
	toPythonWords = strings.NewReplacer(nanStandIn, "NaN", infinityStandIn, "Infinity")
	toStandIns    = strings.NewReplacer("NaN", nanStandIn, "Infinity", infinityStandIn)
)

var marshalOptions = json.JoinOptions(
	json.Deterministic(true),
	jsontext.SpaceAfterColon(true),
	jsontext.SpaceAfterComma(true),
	json.WithMarshalers(json.MarshalToFunc(marshalPythonTypes)),
)

// Marshal writes v as the app's Python does: spaces after separators, ASCII
// only, 1.0 for a whole float, bare NaN, and a tagged object for a time.Time.
// Structs follow their json tags, by the rules of encoding/json/v2. Bytes,
// Firestore references and geo points are refused, as they are by the app.
func Marshal(v any) ([]byte, error) {
	text, err := json.Marshal(v, marshalOptions)
	if err != nil {
		return nil, withoutContent("encode", err)
	}
	return rewrite(text, toPythonWords, appendASCII), nil
}

// marshalPythonTypes is handed a pointer to each value; ErrUnsupported leaves it to the library.
func marshalPythonTypes(enc *jsontext.Encoder, pointer any) error {
	switch v := pointer.(type) {
	case *time.Time:
		return enc.WriteValue(formatDatetime(*v))
	case json.Marshaler, json.MarshalerTo:
		return errors.ErrUnsupported
	}
	switch v := reflect.ValueOf(pointer).Elem(); {
	case v.CanFloat():
		return enc.WriteValue(jsontext.Value(formatFloat(v.Float())))
	case hasNoPythonForm(v.Type()):
		return errors.New("the cache has no encoding for this type")
	}
	return errors.ErrUnsupported
}

func hasNoPythonForm(t reflect.Type) bool {
	switch t.String() {
	case "firestore.DocumentRef", "latlng.LatLng": // by name, so as not to link Firestore
		return true
	}
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func formatDatetime(t time.Time) []byte {
	layout := "2006-01-02T15:04:05.000000-07:00"
	if t.Nanosecond() < int(time.Microsecond) {
		layout = "2006-01-02T15:04:05-07:00"
	}
	return fmt.Appendf(nil, `{%q: %q, %q: %q}`, pyjson.TagKey, pyjson.TagDatetime, pyjson.TagISOKey, t.UTC().Format(layout))
}

// formatFloat is Python's repr, with stand-ins for what is not finite.
func formatFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return nanStandIn
	case math.IsInf(f, 1):
		return infinityStandIn
	case math.IsInf(f, -1):
		return "-" + infinityStandIn
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// rewrite passes the strings of valid JSON through appendString, and the rest through words.
func rewrite(text []byte, words *strings.Replacer, appendString func(out, quoted []byte) []byte) []byte {
	out := make([]byte, 0, len(text))
	for rest := string(text); ; {
		between, _, found := strings.Cut(rest, `"`)
		out, rest = append(out, words.Replace(between)...), rest[len(between):]
		s := pyjson.Scan(text[len(text)-len(rest):])
		quoted := s.Raw()
		if !found || quoted == nil {
			return append(out, rest...)
		}
		out, rest = appendString(out, quoted), rest[len(quoted):]
	}
}

func appendASCII(out, quoted []byte) []byte {
	for _, r := range string(quoted) {
		if r < utf8.RuneSelf-1 { // Python escapes DEL too
			out = append(out, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// withoutContent keeps only the Go type of a JSON error, whose text can quote values and map keys.
func withoutContent(verb string, err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.GoType != nil {
		return fmt.Errorf("the cache can't %s this %s", verb, semantic.GoType)
	}
	return fmt.Errorf("the cache can't %s this value", verb)
}
