package fscache

import (
	"bytes"
	"errors"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/shadowd/shadowd/internal/pyjson"
)

var (
	unmarshalFinite = json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(unmarshalTime),
		json.UnmarshalFromFunc(unmarshalAny),
	))
	unmarshalNonFinite = json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(unmarshalTime),
		json.UnmarshalFromFunc(unmarshalAny),
		json.UnmarshalFromFunc(unmarshalFloat),
	))
)

// Unmarshal reverses Marshal, and reads what the app's Python writes. Into an
// any it puts what the Firestore client would: int64, float64, time.Time, []any and map[string]any.
func Unmarshal(payload []byte, into any) error {
	options := unmarshalFinite
	if bytes.Contains(payload, []byte("NaN")) || bytes.Contains(payload, []byte("Infinity")) {
		payload, options = rewrite(payload, toStandIns, appendUnchanged), unmarshalNonFinite
	}
	if err := json.Unmarshal(payload, into, options); err != nil {
		return withoutContent("decode", err)
	}
	return nil
}

func appendUnchanged(out, quoted []byte) []byte { return append(out, quoted...) }

func unmarshalAny(dec *jsontext.Decoder, into *any) error {
	text, err := dec.ReadValue()
	if err != nil {
		return err
	}
	if bytes.Contains(text, []byte(nanStandIn)) || bytes.Contains(text, []byte(infinityStandIn)) {
		text = rewrite(text, toPythonWords, appendUnchanged)
	}
	*into, err = pyjson.Decode(text)
	return err
}

func unmarshalTime(dec *jsontext.Decoder, into *time.Time) error {
	if dec.PeekKind() != '{' {
		return errors.ErrUnsupported
	}
	var value any
	err := unmarshalAny(dec, &value)
	instant, ok := value.(time.Time)
	if !ok {
		return errors.Join(errors.New("not a tagged datetime"), err)
	}
	*into = instant.UTC()
	return nil
}

// unmarshalFloat sees every value, so as to catch named float types, and is too slow for every payload.
func unmarshalFloat(dec *jsontext.Decoder, pointer any) error {
	into := reflect.ValueOf(pointer).Elem()
	if !into.CanFloat() || dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := dec.ReadValue()
	into.SetFloat(numberOrNaN([]byte(toPythonWords.Replace(string(text)))))
	return err
}
