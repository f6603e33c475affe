// Package strictyaml reads a YAML file into a struct. It expands ${VAR}, refuses
// unknown keys, and gives each error its file, its line and the fix.
package strictyaml

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	maxBytes  = 1 << 20
	maxValues = 100_000 // stops a file whose aliases multiply
)

// Defaulter is a struct that sets its own defaults before it is read.
type Defaulter interface{ SetDefaults() }

// File remembers where each key was, for errors that are found later.
type File struct {
	name   string
	lines  map[string]int
	lookup func(string) (string, bool)
	values int
}

// Decode reads text into the struct that into points to, by its `yaml` tags.
// What the file leaves out or empty keeps its value. No error quotes a value, as it may be a credential.
func Decode(name string, text io.Reader, lookup func(string) (string, bool), into any) (*File, error) {
	f := &File{name: name, lines: map[string]int{"": 1}, lookup: lookup}
	limited := &io.LimitedReader{R: text, N: maxBytes + 1}
	decoder := yaml.NewDecoder(limited)
	var root, second yaml.Node
	err := decoder.Decode(&root)
	for err == nil { // an empty document, as after a closing ---, is harmless
		if err = decoder.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("%s:%d: a second YAML document begins here; keep one", name, second.Line)
		}
	}
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("%s: the file is larger than %d bytes", name, maxBytes)
	case strings.Contains(err.Error(), "unknown anchor"): // the library's message quotes the value
		return nil, fmt.Errorf("%s: an alias names no anchor; quote a value that begins with `*`", name)
	case !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s:%s; this is not valid YAML: indent with spaces, and quote a value that holds `: ` or begins with a bracket",
			name, strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml:"), " line "))
	case root.IsZero():
		return f, nil
	}
	return f, f.decode(root.Content[0], reflect.ValueOf(into).Elem(), "")
}

// Errorf reports a problem at a dotted path, such as stages.0.name, or at the nearest key above it that the file has.
func (f *File) Errorf(path, format string, args ...any) error {
	path = strings.Trim(path, ".")
	nearest := path
	for f.lines[nearest] == 0 {
		nearest = nearest[:max(0, strings.LastIndexByte(nearest, '.'))]
	}
	return fmt.Errorf("%s:%d: %s", f.name, f.lines[nearest], strings.TrimPrefix(path+": ", ": ")+fmt.Sprintf(format, args...))
}

// Line is where the key at a dotted path stands, or zero.
func (f *File) Line(path string) int { return f.lines[path] }

func (f *File) enter(path, key string, at *yaml.Node) string {
	path = strings.TrimPrefix(path+"."+key, ".")
	f.lines[path] = at.Line
	return path
}

func (f *File) decode(node *yaml.Node, into reflect.Value, path string) error {
	if f.values++; f.values > maxValues {
		return f.Errorf(path, "the file has more than %d values once its aliases are expanded", maxValues)
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if defaulter, ok := into.Addr().Interface().(Defaulter); ok {
		defaulter.SetDefaults()
	}
	switch kind := into.Kind(); {
	case node.Tag == "!!null":
		return nil
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return f.decode(node, into.Elem(), path)
	case kind == reflect.Struct || kind == reflect.Map:
		return f.decodeMapping(node, into, path, map[string]bool{})
	case kind == reflect.Slice && node.Kind != yaml.SequenceNode:
		return f.Errorf(path, "write a list, as in [a, b]")
	case kind == reflect.Slice:
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		for i, element := range node.Content {
			if err := f.decode(element, into.Index(i), f.enter(path, strconv.Itoa(i), element)); err != nil {
				return err
			}
		}
		return nil
	}
	return f.decodeScalar(node, into, path)
}

// decodeMapping passes over the keys in taken, which lets a mapping override those that it merges in.
func (f *File) decodeMapping(node *yaml.Node, into reflect.Value, path string, taken map[string]bool) error {
	if node.Kind != yaml.MappingNode {
		return f.Errorf(path, "write `key: value` lines here, indented")
	}
	var merged []*yaml.Node
	own := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0].Value, pair[1]
		switch {
		case key == "<<" && value.Kind == yaml.AliasNode && value.Alias != node:
			merged = append(merged, value.Alias)
		case own[key]:
			return f.Errorf(f.enter(path, key, pair[0]), "this key is given twice; keep one")
		case !taken[key]:
			own[key], taken[key] = true, true
			if err := f.decodeMember(value, into, key, f.enter(path, key, pair[0])); err != nil {
				return err
			}
		}
	}
	for _, base := range merged {
		if f.values++; f.values > maxValues {
			return f.Errorf(path, "its merges never end")
		}
		if err := f.decodeMapping(base, into, path, taken); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) decodeMember(value *yaml.Node, into reflect.Value, key, path string) error {
	if into.Kind() == reflect.Map {
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		element := reflect.New(into.Type().Elem()).Elem()
		err := f.decode(value, element, path)
		into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), element)
		return err
	}
	var known []string
	for _, field := range reflect.VisibleFields(into.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "" || name == "-" {
			continue
		}
		if name == key {
			return f.decode(value, into.FieldByIndex(field.Index), path)
		}
		known = append(known, name)
	}
	return f.Errorf(path, "unknown key; the keys here are %s", strings.Join(known, ", "))
}

var variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// decodeScalar expands variables after parsing, so that their text can't become YAML.
func (f *File) decodeScalar(node *yaml.Node, into reflect.Value, path string) error {
	var unset string
	expanded := *node
	expanded.Value = variable.ReplaceAllStringFunc(node.Value, func(reference string) string {
		name := reference[2 : len(reference)-1]
		value, ok := f.lookup(name)
		if !ok {
			unset = name
		}
		return value
	})
	if unset != "" {
		return f.Errorf(path, "the environment variable %s is not set; export it, or write the value here", unset)
	}
	if node.Kind == yaml.ScalarNode && into.Kind() == reflect.String {
		into.SetString(expanded.Value)
		return nil
	}
	expanded.Tag, expanded.Style = "", 0
	if into.Type() == reflect.TypeFor[time.Duration]() {
		duration, err := time.ParseDuration(strings.ToLower(expanded.Value))
		if err != nil || duration < 0 {
			return f.Errorf(path, "write a duration with its unit, as in 300s, 5m or 168h")
		}
		into.SetInt(int64(duration))
		return nil
	}
	isFraction := into.CanInt() && expanded.ShortTag() == "!!float"
	if node.Kind == yaml.ScalarNode && expanded.Value != "" && !isFraction && expanded.Decode(into.Addr().Interface()) == nil {
		return nil
	}
	switch {
	case into.Kind() == reflect.String:
		return f.Errorf(path, "write text here; put it in quotes, or under `|`, if it begins with a bracket")
	case into.Kind() == reflect.Bool:
		return f.Errorf(path, "write true or false")
	case into.CanFloat():
		return f.Errorf(path, "write a plain number, as 0.05 for 5%%")
	}
	return f.Errorf(path, "write a whole number")
}
