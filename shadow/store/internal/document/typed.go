package document

import (
	"encoding/base64"
	"strconv"
)

// Typed is fields on the wire, where both platforms wrap each value in an object that names its type.
type Typed map[string]map[string]any

// TypeNames are a platform's names for the three types of a field.
type TypeNames struct{ String, Integer, Bytes string }

// Encode wraps fields.
func (n TypeNames) Encode(fields Fields) Typed {
	typed := make(Typed, len(fields)+1)
	for name, value := range fields {
		switch value := value.(type) {
		case string:
			typed[name] = map[string]any{n.String: value}
		case int64:
			typed[name] = map[string]any{n.Integer: strconv.FormatInt(value, 10)}
		case []byte:
			typed[name] = map[string]any{n.Bytes: value}
		}
	}
	return typed
}

// Decode unwraps the fields that have one of the three types.
func (n TypeNames) Decode(typed Typed) Fields {
	fields := make(Fields, len(typed))
	for name, wrapped := range typed {
		if text, ok := wrapped[n.String].(string); ok {
			fields[name] = text
		} else if digits, ok := wrapped[n.Integer].(string); ok {
			if integer, err := strconv.ParseInt(digits, 10, 64); err == nil {
				fields[name] = integer
			}
		} else if encoded, ok := wrapped[n.Bytes].(string); ok {
			if content, err := base64.StdEncoding.DecodeString(encoded); err == nil {
				fields[name] = content
			}
		}
	}
	return fields
}
