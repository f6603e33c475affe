// Package fieldpath follows Firestore's field paths through a document's fields.
package fieldpath

import (
	"errors"
	"maps"
	"regexp"
	"strings"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
)

// Fields is the content of a document or a map.
type Fields = map[string]*pb.Value

// Path is a field's name, after those of the maps around it.
type Path []string

var (
	segment = regexp.MustCompile("^(?:([A-Za-z_][A-Za-z_0-9]*)|`((?s:[^`\\\\]|\\\\.)+)`)")
	escape  = regexp.MustCompile(`(?s)\\(.)`)

	errSyntax = errors.New("a field path is names joined by dots, with backquotes around any name that is not an identifier")
)

// Parse reads a path such as prefs.`en-GB`.enabled.
func Parse(text string) (Path, error) {
	var path Path
	for more := true; more; {
		match := segment.FindStringSubmatch(text)
		if match == nil {
			return nil, errSyntax
		}
		path = append(path, match[1]+escape.ReplaceAllString(match[2], "$1"))
		text, more = strings.CutPrefix(text[len(match[0]):], ".")
	}
	if text != "" {
		return nil, errSyntax
	}
	return path, nil
}

// Get returns the value at p, or nil.
func (p Path) Get(fields Fields) *pb.Value {
	for _, name := range p[:len(p)-1] {
		fields = fields[name].GetMapValue().GetFields()
	}
	return fields[p[len(p)-1]]
}

// Set puts value at p, or removes the field if value is nil. It changes fields
// itself but copies the maps inside, which other documents may share.
func (p Path) Set(fields Fields, value *pb.Value) {
	switch {
	case value == nil && p.Get(fields) == nil:
	case len(p) > 1:
		inner := Fields{}
		maps.Copy(inner, fields[p[0]].GetMapValue().GetFields())
		p[1:].Set(inner, value)
		fields[p[0]] = &pb.Value{ValueType: &pb.Value_MapValue{MapValue: &pb.MapValue{Fields: inner}}}
	case value == nil:
		delete(fields, p[0])
	default:
		fields[p[0]] = value
	}
}
